"""Which API servers show all of their admission in lists."""

import pytest

from stowage.controller.admission_check import can_load_admission_from_files


@pytest.mark.parametrize(
    ("version", "expected"),
    [("v1.34.3", False), ("v1.35.2-eks-1a2b3c", False), ("v1.36.0-gke.100", True), ("v1.100.0+k3s1", True)],
)
def test_from_1_36_no_list_shows_all_admission(version, expected):
    assert can_load_admission_from_files(version) == expected
