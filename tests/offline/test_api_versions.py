"""A file may hold a kind in any version that we know, whichever one a server would be asked for."""

import pytest

from testbed import node, pod
from tests.offline.manifests import WANTS_DEVICE, devices, thing


def taint_rule(version):
    spec = {"deviceSelector": {}, "taint": {"key": "broken", "effect": "NoSchedule"}}
    return thing("DeviceTaintRule", "rule", f"resource.k8s.io/{version}", spec=spec)


@pytest.mark.parametrize("version", ["v1", "v1beta2", "v1alpha3"])
def test_each_known_version_is_read(explain, version):
    objects = [node("a"), *devices("a", 1), pod("job", **WANTS_DEVICE)]
    assert "cannot allocate" not in explain.run(objects, "job").stdout
    assert "cannot allocate" in explain.run([*objects, taint_rule(version)], "job", status=None).stdout


def test_an_unknown_version_is_refused_with_the_known_ones(explain):
    result = explain.run([node("a"), pod("web"), taint_rule("v2")], "web", status=1)
    assert "resource.k8s.io/v1 or resource.k8s.io/v1beta2 or resource.k8s.io/v1alpha3" in result.stderr
