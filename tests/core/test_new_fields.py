"""A field that is added to a record must be classed here, or a change of it could leave a stale verdict."""

import msgspec
import pytest
from msgspec.structs import replace

from stowage.model.kinds import WATCHED
from stowage.model.node import NODES, Node
from stowage.model.pod import PODS, Pod
from stowage.model.stored_policy import POLICIES
from stowage.state.cluster import Cluster
from stowage.state.pods import SEEN_BY_OTHERS
from testbed import node, pod

FIXED_BY_UID = {"key", "uid", "namespace", "scheduler_name", "priority", "priority_class", "may_preempt"}
FIXED_BY_UID |= {"uses_host_path", "ends"}
NO_FILTER_READS = {"preempted", "finished", "start_time", "protected_by", "ready", "phase", "move"}
NO_FILTER_READS |= {"resource_version", "nominated_node", "not_scheduled", "spares_other_schedulers"}
NO_FILTER_READS |= {"extended_claim"}  # Only the assumption does, to correct it.
OF_A_PLACED_POD = {"node_name", "terminating"}
FOLLOW_FROM_OTHERS = {"problem"}
OWN_VERDICT_ONLY = {"controller", "gates", "gang"}


def test_every_field_of_a_pending_pod_that_can_change_its_verdict_is_among_its_needs():
    record = PODS.decode(msgspec.json.encode(pod("web")))
    for field in (
        set(Pod.__struct_fields__) - FIXED_BY_UID - NO_FILTER_READS - OF_A_PLACED_POD - FOLLOW_FROM_OTHERS
    ):
        changed = replace(record, **{field: Unlike()})
        assert changed.needs() != record.needs(), f"add {field} to Pod.needs, or to a list in this test"


def test_every_field_of_a_placed_pod_that_can_change_other_verdicts_is_published():
    unclassed = set(Pod.__struct_fields__) - FIXED_BY_UID - NO_FILTER_READS - FOLLOW_FROM_OTHERS
    unclassed -= {"demand", *OWN_VERDICT_ONLY, *SEEN_BY_OTHERS}
    assert not unclassed, "add these to SEEN_BY_OTHERS, or to a list in this test"


class Unlike:
    """Stands in for any value, and equals none."""

    uses = "other claims"


NOT_IN_ANY_COLUMN = {"key", "uid", "resource_version", "stated_taints"}
COPIED_BY_HAND = {"labels": {"new": "label"}, "allocatable": {"cpu": 1}}


@pytest.mark.parametrize("field", sorted(set(Node.__struct_fields__) - NOT_IN_ANY_COLUMN - {"images"}))
def test_a_change_of_any_field_of_a_node_reaches_its_columns_and_memos(field):
    nodes, record = Cluster().nodes, NODES.decode(msgspec.json.encode(node("a")))
    nodes.put(record)
    memo = nodes.memo(lambda: getattr(nodes.get("a"), field))
    memo()
    value = COPIED_BY_HAND.get(field, Unlike())
    nodes.column(field, lambda each: getattr(each, field) is value)
    nodes.put(replace(record, **{field: value}))
    assert memo() is value
    assert nodes.column(field, None).where(bool)[nodes.rows["a"]]


def test_every_kind_has_a_store():
    assert set(WATCHED) == {PODS, POLICIES, *Cluster().stores}
