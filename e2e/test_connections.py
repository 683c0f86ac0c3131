"""Whom Stowage trusts to be the API server, and how it gets there."""

import json

import pytest

from stowage.kube.reader import KubeError, Reader
from stowage.model.workloads import NAMESPACES
from testbed import Operator, apply_policy, free_port, node, pod, policy, wait_bound, wait_for
from testbed.cluster import run
from testbed.relay import Relay

UNTRUSTED = r"cannot connect to 127.0.0.1:\d+: .*certificate"


@pytest.fixture
def cluster(private_cluster):
    yield private_cluster
    private_cluster.reset()
    private_cluster.api.delete_all("Lease", "stowage-system")


@pytest.fixture
def kubeconfig(cluster):
    """`kubeconfig(tls_server_name="a")` writes one with those fields of its cluster changed."""

    def write(**fields):
        path = cluster.kubeconfig(cluster.token())
        config = json.loads(path.read_text())
        config["clusters"][0]["cluster"] |= {name.replace("_", "-"): value for name, value in fields.items()}
        path.write_text(json.dumps(config))
        return path

    return write


@pytest.fixture
def stranger(tmp_path):
    """An authority that has not signed the API server's certificate."""
    key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", tmp_path / "key"
    run("openssl", "req", "-x509", *key, "-subj", "/CN=stranger", "-out", tmp_path / "stranger.crt")
    return str(tmp_path / "stranger.crt")


def reaches(kubeconfig):
    with Reader(str(kubeconfig)) as reader:
        return "default" in [NAMESPACES.decode(each).key for each in reader.list(NAMESPACES)]


def test_the_system_is_trusted_only_if_the_kubeconfig_names_no_authority(
    cluster, kubeconfig, stranger, monkeypatch
):
    with pytest.raises(KubeError, match=UNTRUSTED):
        reaches(kubeconfig(certificate_authority=""))
    monkeypatch.setenv("SSL_CERT_FILE", str(cluster.ca_file))
    assert reaches(kubeconfig(certificate_authority=""))
    with pytest.raises(KubeError, match=UNTRUSTED):
        reaches(kubeconfig(certificate_authority=stranger))


def test_the_name_in_the_certificate_is_checked_unless_all_checks_are_off(kubeconfig):
    assert reaches(kubeconfig(tls_server_name="kubernetes.default.svc"))
    with pytest.raises(KubeError, match=UNTRUSTED):
        reaches(kubeconfig(tls_server_name="other.invalid"))
    unchecked = {"certificate_authority": "", "insecure_skip_tls_verify": True}
    assert reaches(kubeconfig(tls_server_name="other.invalid", **unchecked))


def test_a_proxy_that_is_down_is_blamed_and_its_password_is_not_shown(kubeconfig):
    for port, cause in (free_port(), "through the proxy"), ("port", "the proxy is not a URL"):
        with pytest.raises(KubeError, match=cause) as raised:
            reaches(kubeconfig(proxy_url=f"http://user:s3cret@127.0.0.1:{port}"))
        assert "s3cret" not in str(raised.value)


def test_the_operator_works_through_the_kubeconfigs_proxy(api, cluster, kubeconfig):
    api.create(node("a"))
    with Relay(cluster, proxy="http") as proxy:
        config = kubeconfig(proxy_url=proxy.url, tls_server_name="kubernetes")
        with Operator(cluster, kubeconfig=config, env={"no_proxy": "*"}):
            assert proxy.tunnels
            api.create(pod("web"))
            assert wait_bound(api, "web") == "a"
            apply_policy(api, policy())
    assert set(proxy.tunnels) == {cluster.server.removeprefix("https://")}


def test_a_proxy_that_speaks_tls_is_held_to_the_kubeconfigs_authority(cluster, kubeconfig, stranger):
    with Relay(cluster, proxy="https") as proxy:
        with pytest.raises(KubeError, match=r"through the proxy: .*certificate"):
            reaches(kubeconfig(proxy_url=proxy.url, certificate_authority=stranger))
        assert not proxy.tunnels
        assert reaches(kubeconfig(proxy_url=proxy.url))


def test_a_standby_whose_watches_have_gone_silent_takes_over_at_once(api, cluster):
    with (
        Operator(cluster) as leader,
        Relay(cluster) as relay,
        Operator(cluster, "--watch-timeout=600", server=relay.url),
    ):
        _for_lease, for_watches = relay.connections
        relay.silence(for_watches)
        leader.stop()
        api.create_all([node("a"), pod("web")])
        assert wait_bound(api, "web") == "a"


def test_connections_that_go_silent_are_left_behind_before_the_lease_is_lost(api, cluster):
    api.create(node("a"))
    with (
        Relay(cluster) as relay,
        Operator(cluster, "--watch-timeout=3", "--lease-duration=9", server=relay.url) as operator,
    ):
        assert len(relay.connections) == 2  # One for the Lease, and one for every list and watch.
        api.create_all(pod(f"before-{number}") for number in range(20))
        wait_for(lambda: len(api.list("Event")) >= 20, "the first pods to be bound")
        relay.silence(*relay.connections)
        api.create(pod("web"))
        assert wait_bound(api, "web") == "a"
        assert "the Lease is lost" not in operator.log()
