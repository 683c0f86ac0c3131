"""Files as users have them: directories, gzip, long YAML, and things that hold no objects."""

import gzip
import io
import json
import lzma
import os
import subprocess
import tarfile
from random import Random

import pytest
import yaml
from click.testing import CliRunner

from stowage.cli.main import main
from stowage.offline import documents, files, yaml_text
from stowage.offline.documents import InputError
from testbed import node, pod
from testbed.operator import STOWAGE
from tests.offline.manifests import thing


def run(*words, stdin=None):
    return CliRunner().invoke(main, list(map(str, words)), input=stdin, catch_exceptions=False)


def placements(*words, stdin=None):
    result = run("simulate", *words, "-o", "json", stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["placements"]


def test_a_directory_is_read_as_kubectl_reads_it(tmp_path):
    (tmp_path / "apps").mkdir()
    (tmp_path / "node.yml").write_text(yaml.safe_dump(node("a")))
    (tmp_path / "web.json.gz").write_bytes(gzip.compress(json.dumps(pod("web")).encode()))
    (tmp_path / "empty.yaml").touch()
    (tmp_path / "README.md").write_text("Not: [a manifest")
    (tmp_path / "apps" / "api.yaml").write_text(yaml.safe_dump(pod("api")))
    assert placements("-f", tmp_path) == {"default/web": "a"}
    assert (
        f"Add -R to read subdirectories, such as {tmp_path / 'apps'}" in run("explain", "-f", tmp_path).stderr
    )
    assert placements("-f", tmp_path, "-R") == {"default/web": "a", "default/api": "a"}


def test_gzip_is_known_by_its_content():
    packed = gzip.compress(yaml.safe_dump_all([node("a"), pod("web")]).encode("utf-16"))
    assert placements("-f", "-", stdin=packed) == {"default/web": "a"}


def test_the_size_limit_holds_for_what_gzip_expands_to(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2 << 20)
    assert "limit of 2 MiB" in run("explain", "-f", "-", stdin=gzip.compress(b" " * (9 << 20))).stderr


def tar():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("nodes.json"))
    return buffer.getvalue()


NO_OBJECTS = {
    "table": ("NAME   STATUS   AGE\na      Ready    1d\n", "a table that kubectl printed"),
    "table with a colon": ("NAMESPACE   NAME   STATUS\nshop        web    Init: 0/1\n", "a table"),
    "table from PowerShell": ("\r\nNAME   STATUS\r\na      Ready\r\n".encode("utf-16"), "a table"),
    "table with no header": ("a   Ready   <none>   1d\nb   Ready   <none>   1d\n", "plain text"),
    "names": ("node/a\nnode/b\n", "plain text"),
    "description": ("Name:         a\nRoles:        <none>\nLabels:       a=b\n", "`kubectl describe`"),
    "empty": ("", "it is empty"),
    "comments": ("# nodes\n---\n", "has only comments"),
    "empty list": ('{"kind": "List", "items": []}', "no nodes, pods or workloads"),
    "other kinds": (json.dumps(thing("ConfigMap", "a")), "only objects of kind ConfigMap"),
    "Helm values": ("replicas: 3\n", "has no `kind`"),
    "archive": (tar(), "an archive"),
    "xz": (lzma.compress(json.dumps(node("a")).encode()), "only gzip is read"),
    "gzip cut short": (gzip.compress(json.dumps(node("a")).encode())[:-20], "cut short"),
    "dump cut short": ("{}\n==== START logs for container c of pod a/b ====\nhello", "cut short"),
}


@pytest.mark.parametrize("command", ["explain", "simulate", "plan"])
@pytest.mark.parametrize("case", NO_OBJECTS)
def test_input_with_no_objects_is_an_error_that_names_the_cause(command, case):
    content, cause = NO_OBJECTS[case]
    result = run(command, "-f", "-", stdin=content)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_an_empty_file_or_directory_beside_good_input_is_an_error_too(explain, tmp_path):
    (tmp_path / "none").mkdir()
    assert "has no .json" in explain.run([node("a")], "-f", str(tmp_path / "none"), status=1).stderr
    assert "it is empty" in explain.run([node("a")], "-f", explain.file(""), status=1).stderr


def test_a_dumps_logs_are_left_out_whatever_they_hold():
    log = b'{"kind": "Node"}\n\xff\n==== END logs for container x of pod a/b ===='
    frame = b"==== %b logs for container c of pod a/b ====\n"
    dump = json.dumps(node("a")).encode() + b"\n" + frame % b"START" + log + frame % b"END"
    assert [each.name for each in documents.parse(dump + json.dumps(pod("web")).encode(), "f")] == [
        "a",
        "web",
    ]


def random_yaml(lots):
    """Documents and lists, in each style of indentation, with text that looks like their boundaries."""

    def item():
        text = lots.choice(["- a\n- b\n", "---\nitems:\n- x\n", "Zoë 🚢", "long words " * 20, "kind: B"])
        return {"kind": "A", "items": [{"text": text}, [1, 2]][: lots.randint(0, 2)], "text": text}

    def dump(value):
        style = lots.choice([None, None, "|"])
        return yaml.safe_dump(value, default_style=style and lots.choice([style, None]), allow_unicode=True)

    def document():
        if lots.random() < 0.4:
            return yaml.safe_dump(item())
        indent, comment = " " * lots.choice([0, 2]), lots.choice(["", "# a - comment\n", "\n"])
        items = "".join(comment + dump([item()]) for _ in range(lots.randint(1, 12)))
        items = "".join(indent + line for line in items.splitlines(True))
        before, after = lots.sample(["", "kind: List\n", "other:\n- 1\n"], 2)
        return f"{before}items:\n{items}{after}"

    return "---\n".join(document() for _ in range(lots.randint(1, 5))).replace(
        "\n", lots.choice(["\n", "\r\n"])
    )


def test_yaml_read_in_pieces_is_yaml_read_whole(monkeypatch):
    for seed in range(150):
        lots = Random(seed)
        text = random_yaml(lots)
        monkeypatch.setattr(yaml_text, "_PIECE", lots.choice([1, 60, 400]))
        read = [json.loads(line) for line in yaml_text.to_json(text.encode()).splitlines()]
        assert read == list(yaml.load_all(text, yaml.CSafeLoader)), seed


@pytest.mark.parametrize("fault", ["- kind: @\n", "kind: @\n", "---\nkind: @\n"])
def test_an_error_in_a_later_piece_names_the_line_in_the_file(monkeypatch, fault):
    monkeypatch.setattr(yaml_text, "_PIECE", 20)
    text = "items:\n" + "- kind: A\n" * 50 + fault
    with pytest.raises(InputError, match=f"line {text.count(chr(10))}\\b"):
        documents.parse(text.encode(), "f")


def test_an_alias_reaches_across_a_long_list(monkeypatch):
    monkeypatch.setattr(yaml_text, "_PIECE", 20)
    text = "kind: List\nitems:\n- &first {kind: A}\n" + "- kind: B\n" * 50 + "- *first\n"
    assert list(documents.parse(text.encode(), "f"))[-1].kind == "A"


def test_a_kind_with_spaces_around_it_is_not_passed_over(explain):
    result = explain.run([node("a"), node("b") | {"kind": " Node "}], status=1)
    assert "only kind Node of apiVersion v1 is read" in result.stderr


def test_text_that_the_outputs_encoding_lacks_is_escaped(explain):
    """As when the output is piped on Windows."""
    path = explain.file(node("a"), pod("web", nodeSelector={"city": "沪"}))
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u6caa" in subprocess.check_output([STOWAGE, "explain", "-f", path], env=narrow)
