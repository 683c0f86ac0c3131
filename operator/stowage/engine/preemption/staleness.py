"""Whether a round that has waited for a hold or a slot still rests on the node as it is."""

from stowage.engine.policies import Policies
from stowage.engine.preemption.preemptor import Round
from stowage.engine.preemption.victims import identity
from stowage.engine.recheck import is_beyond_cure
from stowage.model.pod import Pod
from stowage.state.cluster import Cluster


def is_stale(cluster: Cluster, policies: Policies, pod: Pod, this_round: Round | None, now: float) -> bool:
    if this_round is None or cluster.nominations.node_of(pod.key) != this_round.node:
        return True
    if _has_other_residents(cluster, policies, pod, this_round):
        return True
    return now != this_round.since and _has_ceased_to_suit(cluster, policies, pod, this_round.node)


def _has_other_residents(cluster: Cluster, policies: Policies, pod: Pod, this_round: Round) -> bool:
    """A pod has left, so fewer victims may do, or one has come that took no heed of the nomination."""
    slot = cluster.nodes.slots[cluster.nodes.rows[this_round.node]]
    residents = {identity(each): each for each in slot.pods.values()}
    arrivals = (residents[each] for each in residents.keys() - this_round.residents)
    return not this_round.residents <= residents.keys() or any(
        each.priority > pod.priority or not policies.serves(each.scheduler_name) for each in arrivals
    )


def _has_ceased_to_suit(cluster: Cluster, policies: Policies, pod: Pod, node: str) -> bool:
    """Such a change wakes the pod too, but in a long queue its next attempt may come too late."""
    profile = policies.profiles.get(pod.scheduler_name)
    return profile is None or is_beyond_cure(cluster, profile, pod, node)
