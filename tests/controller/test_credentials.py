"""Credentials as a pod or a workstation has them. Nothing here connects."""

import base64
import json
import shutil
from datetime import UTC, datetime, timedelta

import certifi
import pytest
import yaml

from stowage.kube.credentials import KubeError, Source

PROXY = "http://proxy.invalid:3128"


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [
        ({"server": "https://api.invalid"}, PROXY),
        ({"server": "https://10.96.0.1:443"}, None),
        ({"server": "https://api.corp.invalid"}, None),
        ({"server": "https://127.0.0.1:6443"}, None),
        ({"server": "https://127.0.0.1:6443", "proxy-url": "http://own.invalid"}, "http://own.invalid:80"),
        ({"server": "https://api.invalid", "proxy-url": "own.invalid:3128"}, "http://own.invalid:3128"),
        (
            {"server": "https://api.invalid", "proxy-url": "https://me:\u00e9@%2F@b\u00fc.invalid"},
            "https://me:%C3%A9%40%2F@xn--b-eha.invalid:443",
        ),
    ],
)
def test_the_environments_proxy_has_exceptions(tmp_path, monkeypatch, cluster, expected):
    monkeypatch.setenv("https_proxy", PROXY)
    monkeypatch.setenv("no_proxy", "10.96.0.0/12,.corp.invalid")
    config = {
        "clusters": [{"name": "a", "cluster": cluster}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "current-context": "a",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    proxy = Source(str(tmp_path / "config")).load().proxy
    assert (proxy and str(proxy)) == expected


def test_a_pods_token_is_read_again_and_its_loss_is_no_crash(tmp_path, monkeypatch):
    token = tmp_path / "token"
    token.write_text("first\n")
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    monkeypatch.setattr("stowage.kube.credentials.SERVICE_ACCOUNT", tmp_path)
    shutil.copy(certifi.where(), tmp_path / "ca.crt")
    credentials = Source().load()
    assert credentials.server == "https://[::1]:443"
    assert credentials.headers() == [("Authorization", "Bearer first")]
    token.write_text("second")
    assert credentials.headers() == [("Authorization", "Bearer second")]
    token.unlink()
    with pytest.raises(KubeError, match="cannot refresh the token"):
        credentials.headers()


def kubeconfig(path, user, encoding="utf-8", current="a"):
    config = {
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid"}} for name in "ab"],
        "users": [{"name": "me", "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": "me"}} for name in "ab"],
        "current-context": current,
    }
    path.write_text(yaml.safe_dump(config), encoding, newline="\r\n")
    return Source(str(path))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_saved_on_windows_is_read(tmp_path, encoding):
    credentials = kubeconfig(tmp_path / "config", {"token": "t"}, encoding).load()
    assert credentials.headers() == [("Authorization", "Bearer t")]


def test_a_running_process_keeps_to_its_context_when_the_current_one_changes(tmp_path):
    source = kubeconfig(tmp_path / "config", {})
    pinned = source.pinned_to(source.load())
    kubeconfig(tmp_path / "config", {}, current="b")
    assert (source.load().server, pinned.load().server) == ("https://b.invalid", "https://a.invalid")


def test_an_oidc_auth_provider_still_signs_in(tmp_path):
    token = f"e30.{base64.urlsafe_b64encode(b'{}').decode().rstrip('=')}.signature"
    user = {"auth-provider": {"name": "oidc", "config": {"id-token": token}}}
    assert kubeconfig(tmp_path / "config", user).load().headers() == [("Authorization", f"Bearer {token}")]


@pytest.mark.parametrize(("seconds", "expiring"), [(30, True), (900, False)])
def test_a_plugins_token_is_renewed_before_it_expires(tmp_path, seconds, expiring):
    expiry = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
    answer = json.dumps({"status": {"token": "t", "expirationTimestamp": expiry}})
    user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "echo", "args": [answer]}}
    assert kubeconfig(tmp_path / "config", user).load().expiring == expiring


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        ({"command": "no-such-plugin", "installHint": "Ask IT."}, "no-such-plugin is not installed. Ask IT."),
        ({"command": "false"}, "failed with exit status 1"),
        ({"command": "echo", "args": ["s3cret"]}, "did not print an ExecCredential"),
        ({"command": "true", "interactiveMode": "Always"}, "standard input is not a terminal"),
    ],
)
def test_a_plugins_failure_is_named(tmp_path, plugin, cause):
    user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **plugin}}
    assert kubeconfig(tmp_path / "config", user).load().problem.endswith(cause)


@pytest.mark.parametrize("user", [{"token": "a\r\nImpersonate-User: root"}, {"as": "a\nb"}, {"token": "a\0"}])
def test_no_value_can_break_out_of_its_header(tmp_path, user):
    with pytest.raises(KubeError, match="control character"):
        kubeconfig(tmp_path / "config", user).load().headers()


@pytest.mark.parametrize(
    "server", ["a.invalid:6443", "file:///a", "https://me:s3cret/@a.invalid", "https://[::1"]
)
def test_a_server_that_is_no_address_is_refused(tmp_path, server):
    source = kubeconfig(path := tmp_path / "config", {})
    path.write_text(path.read_text().replace("https://a.invalid", server))
    with pytest.raises(KubeError, match="server is not a URL") as raised:
        source.load()
    assert "s3cret" not in str(raised.value)
