"""Small clusters that need the newer rules on devices and storage, through the command that users run."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("name", "nodes"),
    [
        ("csi-driver-missing", ["ready"]),
        ("storage-capacity-two-claims", ["roomy"]),
        ("first-available-second-choice", ["fast"]),
        ("dra-extended-resource", ["n1"]),
        ("dra-list-attribute", ["n1"]),
        ("cel-find-cidr", ["n1", "n1"]),
        ("mig-small-blocks-large", ["n1", "n1"]),
    ],
)
def test_every_pending_pod_is_placed_on_the_right_node(simulate, name, nodes):
    text = (Path(__file__).with_name("inputs") / f"{name}.yaml").read_text()
    assert list(simulate.json([text])["placements"].values()) == nodes
