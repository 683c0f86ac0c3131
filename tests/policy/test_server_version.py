"""What `stowage doctor` says of the server's version."""

import pytest

from stowage.offline.doctor.checks import _server


@pytest.mark.parametrize(
    ("version", "status"),
    [("v1.32.9", "fail"), ("v1.33.0", "ok"), ("v1.37.2-eks-4f2d1a", "ok"), ("v1.38.0-gke.100", "warn")],
)
def test_only_a_version_whose_rules_are_followed_passes(version, status):
    assert _server(version)[0] == status
