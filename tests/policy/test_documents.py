import codecs
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from stowage.offline import documents, files, yaml_text
from stowage.offline.documents import InputError

NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "annotations": {"by": "Zoë"}}}
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "shop"}}
LIST = {"apiVersion": "v1", "kind": "List", "items": [NODE, POD], "metadata": {"resourceVersion": ""}}

LAYOUTS = {
    "json list": json.dumps(LIST, indent=4, ensure_ascii=False),
    "json array": json.dumps([NODE, POD]),
    "json in a row": f"{json.dumps(NODE, indent=2)}\n{json.dumps(POD)}\n",
    "json between dashes": f"{json.dumps(NODE)}\n---\n{json.dumps(POD)}\n",
    "lists in a list": json.dumps({"kind": "List", "items": [{"kind": "List", "items": None}, LIST]}),
    "yaml list": yaml.dump(LIST, allow_unicode=True),
    "yaml flow": yaml.dump(LIST, default_flow_style=True),
    "yaml with empty documents": f"---\n# none\n---\n{yaml.dump(NODE)}---\n---\n{yaml.dump(POD)}---\n",
}
SAVED = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "powershell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}


def objects(data):
    return [document.decode(dict) for document in documents.parse(data, "f")]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_and_encoding_reads_alike(tmp_path, layout, saved):
    path = tmp_path / "dump"
    path.write_bytes(SAVED[saved](LAYOUTS[layout]))
    found = list(documents.read(str(path)))
    assert [document.decode(dict) for document in found] == [NODE, POD]
    assert [document.where for document in found] == [f"{path}: Node a", f"{path}: Pod shop/web"]


def test_items_of_a_typed_list_inherit_its_type():
    typed = {"apiVersion": "apps/v1", "kind": "ReplicaSetList", "items": [{"metadata": {"name": "a"}}]}
    (document,) = documents.parse(json.dumps(typed).encode(), "f")
    assert (document.api_version, document.kind, document.name) == ("apps/v1", "ReplicaSet", "a")


def test_yaml_scalars_read_as_in_kubectl():
    text = b"kind: A\nat: 2026-01-02T03:04:05Z\nop: =\nmode: 0644\nflag: yes\n"
    text += b"base: &b {x: 1}\nmore: {<<: *b, z: 2}"
    assert objects(text) == [
        {
            "kind": "A",
            "at": "2026-01-02T03:04:05Z",
            "op": "=",
            "mode": 420,
            "flag": True,
            "base": {"x": 1},
            "more": {"x": 1, "z": 2},
        }
    ]


@pytest.mark.parametrize(
    "word",
    [
        "=",
        "<<",
        "0x_",
        ".12_",
        "0000-00-00 00:00:00",
        "2024-13-45",
        "2024-01-01 25:00:00",
        "2024-1-2 3:04:05",
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_words_that_kubectl_prints_bare_stay_text(word, end):
    text = end.join(["kind: A", f"value: {word}", "args:", f"- {word}", "flow: {value: =}", ""])
    assert objects(text.encode()) == [{"kind": "A", "value": word, "args": [word], "flow": {"value": "="}}]


def bomb(first, later):
    rows = (f"a{n}: &a{n} {later % ', '.join([f'*a{n - 1}'] * 10)}\n" for n in range(1, 30))
    return f"kind: A\na0: &a0 {first}\n{''.join(rows)}".encode()


def nested(depth):
    return b'{"kind": "A", "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


BAD = {
    "cut short": (b'{"kind": "List", "items": [{"kind', "cut short"),
    "syntax": (b"kind: A\nx: [1\ny: 2", "line 3"),
    "kubectl's table": (b"NAME STATUS\na Ready\n", "plain text, such as a table"),
    "tab": (b"kind: A\nx:\n\ty: 1\n", "Line 3 is indented with a tab"),
    "no-break space": ("apiVersion:\xa0v1\nkind: A\n".encode(), "Line 1 has a no-break space"),
    "fence": (b"```yaml\nkind: A\n```\n", "Line 1 is a Markdown fence"),
    "no kind": (
        b"kind: List\nitems: [{kind: A}, {metadata: {name: b}}]",
        "document 1, item 2 (b) has no `kind`",
    ),
    "numeric name": (b"kind: A\nmetadata: {name: 5}", "$.metadata.name"),
    "no separator": (b"kind: A\nx: 1\nkind: B\n", "put a `---` line"),
    "latin-1": (b"kind: A\n# Zo\xeb\n", "line 2 is not UTF-8"),
    "infinity": (b"kind: A\nx: .inf", "quote it"),
    "aliases": (bomb("[x]", "[%s]"), "aliases add more than the limit of 16 MiB"),
    "merge keys": (bomb("{x: 1}", "{<<: [%s]}"), "aliases add more than the limit of 16 MiB"),
    "alias cycle": (b"kind: A\nx: &x [*x]", "aliases add more than the limit"),
    "just too deep": (nested(201), "nested more than 200"),
    "deep json": (nested(10**6), "nested more than 200"),
    "deep flow": (b"x: " + b"[a, " * 10**6, "nested more than 200"),
    "deep block": (b"- " * 10**4 + b"x", "nested more than 200"),
    "terminal codes": (b'{"metadata": {"name": "\\u001b[2J"}}', r"(\x1b[2J)"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_names_the_file_and_the_cause(case):
    data, cause = BAD[case]
    with pytest.raises(InputError, match=r"^f: ") as refusal:
        objects(data)
    assert cause in str(refusal.value)


def test_nesting_up_to_the_limit_and_brackets_in_text_are_read():
    assert len(objects(nested(200))) == 1
    assert objects(json.dumps({"kind": "A", "x": '"[' * 500}).encode())[0]["x"] == '"[' * 500


def test_size_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2 << 20)
    monkeypatch.setattr(yaml_text, "MAX_YAML_BYTES", 1 << 20)
    for size, cause in ((9 << 20, "limit of 2 MiB$"), (3 << 19, "limit of 1 MiB for YAML")):
        (tmp_path / "big").write_bytes(b"#" * size)
        with pytest.raises(InputError, match=cause):
            list(documents.read(str(tmp_path / "big")))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        documents.read(str(tmp_path / "absent"))


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text() | st.sampled_from(["y", "1e3", "=", "no", "0o7", "2026-01-01", "a =", "~"])))
def test_written_text_reads_back_as_text(words):
    document = {"kind": "A", "words": words}
    assert objects(yaml_text.dump([document]).encode()) == [document]


def test_bad_items_can_be_skipped():
    skipped = []
    data = b"kind: List\nitems: [{kind: A}, {}, 5, {kind: B, metadata: {name: 1}}, {kind: C}]"
    assert [document.kind for document in documents.parse(data, "f", skipped.append)] == ["A", "C"]
    assert [str(error).split()[4] for error in skipped] == ["2", "3", "4"]
