"""Stowage and the real kubectl make the same cluster and user of a kubeconfig."""

import base64
import json
import os
import pty
import shlex
import subprocess
import sys

import pytest

from stowage.kube.reader import KubeError, Reader, Right
from testbed import Operator, apply_policy, free_port, node, pod, policy, tool, wait_bound
from testbed.cluster import run
from testbed.operator import STOWAGE

REVIEW = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
EXEC = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "IfAvailable"}


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """The PEM files of a client certificate for `carol`, which is its own authority."""
    folder = tmp_path_factory.mktemp("pki")
    key, public = folder / "carol.key", folder / "carol.crt"
    options = [
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=carol",
    ]
    run("openssl", *options, "-keyout", key, "-out", public)
    return public, key


@pytest.fixture(scope="module")
def plane(new_cluster, certificate):
    return new_cluster(install=False, flags=[f"--client-ca-file={certificate[0]}"])


@pytest.fixture
def write(plane, tmp_path):
    """Writes a kubeconfig whose cluster, user and context all have the file's name."""

    def write(name, user=None, server=plane.server, current=True):
        authority = base64.b64encode(plane.ca_file.read_bytes()).decode()
        config = {
            "clusters": [
                {"name": name, "cluster": {"server": server, "certificate-authority-data": authority}}
            ],
            "users": [{"name": name, "user": user or {"token": plane.admin_token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name if current else "",
        }
        (tmp_path / name).write_text(json.dumps(config))
        return str(tmp_path / name)

    return write


def environment(plane, *files):
    path = f"{tool('kubectl').parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"KUBECONFIG": os.pathsep.join(files), "KUBECACHEDIR": str(plane.folder / "kubectl")}
    return os.environ | variables | {"PATH": path}


def stowage(plane, files, *args, **options):
    env = environment(plane, *files)
    return subprocess.run([STOWAGE, *args], env=env, capture_output=True, text=True, **options)


def who_we_are(kubeconfig):
    with Reader(kubeconfig) as reader:
        return reader.request(Right("create", "a review"), REVIEW, {})["status"]["userInfo"]


def who_kubectl_is(plane, kubeconfig):
    options = [f"--kubeconfig={kubeconfig}", f"--cache-dir={plane.folder / 'kubectl'}"]
    review = run(tool("kubectl"), *options, "auth", "whoami", "-o", "json").stdout
    return json.loads(review)["status"]["userInfo"]


def test_the_context_is_the_one_that_kubectl_chooses(plane, write, tmp_path, monkeypatch):
    staging, prod, unset = write("staging"), write("prod"), write("unset", current=False)
    (tmp_path / "empty").touch()
    absent, empty = str(tmp_path / "absent"), str(tmp_path / "empty")
    for files in ([staging, prod], [prod, staging], [absent, empty, "", unset, prod, staging]):
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
        theirs = run(tool("kubectl"), "config", "current-context").stdout.strip()
        assert Reader().cluster == f"context {theirs} at {plane.server}"
    with pytest.raises(KubeError, match="no context dev; choose one with --context: unset, prod, staging"):
        Reader(context="dev")


def test_each_way_to_sign_in_gives_the_user_that_kubectl_gets(plane, write, certificate, tmp_path):
    public, key = certificate
    (tmp_path / "token").write_text(f"{plane.admin_token}\n")
    status = {"clientCertificateData": public.read_text(), "clientKeyData": key.read_text()}
    answer = json.dumps({"apiVersion": EXEC["apiVersion"], "kind": "ExecCredential", "status": status})
    (tmp_path / "plugin").write_text(f"#!/bin/sh\nprintf %s {shlex.quote(answer)}\n")
    (tmp_path / "plugin").chmod(0o700)
    acting = {"as": "dave", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"a.io/b": ["x", "y"]}}
    encoded = [base64.b64encode(each.read_bytes()).decode() for each in certificate]
    users = [
        ("admin", {"tokenFile": "token"}),
        ("carol", {"client-certificate": os.path.relpath(public, tmp_path), "client-key": str(key)}),
        ("carol", {"client-certificate-data": encoded[0], "client-key-data": encoded[1]}),
        ("carol", {"exec": EXEC | {"command": "./plugin"}}),
        ("dave", {"token": plane.admin_token, **acting}),
    ]
    for name, user in users:
        kubeconfig = write("config", user)
        ours = who_we_are(kubeconfig)
        assert ours["username"] == name
        assert ours == who_kubectl_is(plane, kubeconfig)


def test_a_plugin_can_prompt_while_our_output_is_piped(plane, write):
    plugin = (
        "import json, os, sys\n"
        "request = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
        "assert request['spec']['interactive']\n"
        "print('Token, please:', file=sys.stderr)\n"
        "print(json.dumps(request | {'status': {'token': input()}}))\n"
    )
    kubeconfig = write("config", {"exec": EXEC | {"command": sys.executable, "args": ["-c", plugin]}})
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{plane.admin_token}\n".encode())
    done = stowage(plane, [kubeconfig], "doctor", "-o", "json", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert done.stderr == "Token, please:\n"
    assert json.loads(done.stdout)["cluster"] == f"context config at {plane.server}"


def test_before_installation_doctor_says_so_and_how_to_install(plane, write):
    done = stowage(plane, [write("prod")], "doctor")
    failures = [line for line in done.stdout.splitlines() if line.startswith("fail")]
    assert (done.returncode, failures) == (1, ["fail  installed  Stowage is not installed"])
    [command] = [line for line in done.stdout.splitlines() if "make install" in line]
    assert shlex.split(command)[-1].endswith("--context=prod")


@pytest.mark.parametrize("merged", [False, True], ids=["one-file", "two-files"])
def test_a_printed_script_runs_on_the_cluster_that_was_read(plane, write, tmp_path, merged):
    staging, nowhere = write("staging"), f"https://127.0.0.1:{free_port()}"
    files = [staging, write("prod", server=nowhere)] if merged else [staging]
    plane.api.create(pod("bare"))
    assert f"Read context staging at {plane.server}." in stowage(plane, files, "explain").stderr
    script = stowage(plane, files, "doctor", "-o", "script").stdout

    # In the shell that runs it, even the name `staging` means another cluster.
    other = tmp_path / "other"
    other.write_text((tmp_path / "staging").read_text().replace(plane.server, nowhere))
    env = environment(plane, str(other))
    subprocess.run(["sh", "-e"], input=script, text=True, env=env, cwd=tmp_path, check=True)
    assert plane.api.get("Pod", "bare")["spec"]["schedulerName"] == "default-scheduler"
    plane.api.delete("Pod", "bare")


def test_the_operator_acts_as_the_user_that_the_kubeconfig_names(plane, write):
    plane.install()
    account = "system:serviceaccount:stowage-system:stowage"
    plane.api.create_all([node("a"), pod("web")])
    with Operator(plane, kubeconfig=write("config", {"token": plane.admin_token, "as": account})):
        assert wait_bound(plane.api, "web") == "a"
        apply_policy(plane.api, policy())
    with Operator(
        plane, kubeconfig=write("config", {"token": plane.admin_token, "as": "eve"}), wait=False
    ) as eve:
        eve.wait_until(lambda: "a right is missing" in eve.log())
