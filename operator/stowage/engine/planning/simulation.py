"""One move, tried in a transaction with the ordinary filters.

A replacement is scheduled while the old pod still holds its place, and then runs on without it. So a target
must pass the filters both with and without the old pod.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from stowage.engine.planning.movability import workload_name
from stowage.engine.planning.plan import Blocker
from stowage.engine.planning.restrictions import restrictions
from stowage.engine.transaction import Transaction
from stowage.model.pod import Pod
from stowage.plugins.profile import Profile
from stowage.state.arrays import Mask
from stowage.state.cluster import Cluster


def replacement_of(pod: Pod) -> Pod:
    return replace(pod, node_name="")


def _beside_old_pod(pod: Pod) -> Pod:
    """Volumes and devices are judged once the old pod has let go of them."""
    demand = replace(pod.demand, containers=b"") if pod.demand.containers else pod.demand
    return replace(pod, node_name="", volumes=(), claims=None, extended_claim=None, demand=demand)


def _looks_at_other_pods(pod: Pod, profile: Profile) -> bool:
    """If not, the old pod bears on no node but its own."""
    rules = pod.rules
    return bool(rules.affinity or rules.anti_affinity or rules.spreading or profile.hard_default_spreading)


class Simulation:
    def __init__(self, cluster: Cluster, transaction: Transaction) -> None:
        self._cluster, self._transaction = cluster, transaction

    def remove(self, pod: Pod, profile: Profile, among: Mask) -> Mask:
        """Take the pod off its node, and return the rows of `among` that it may move to."""
        transaction = self._transaction
        for _, keeping in restrictions(self._cluster, profile, pod):
            among = among & keeping
        if _looks_at_other_pods(pod, profile):
            among = transaction.feasible(_beside_old_pod(pod), profile, among)
        transaction.remove(pod)
        return transaction.feasible(replacement_of(pod), profile, among)

    def place(self, pod: Pod, profile: Profile, row: int) -> None:
        """Finish the move of a pod that has been removed."""
        self._transaction.place(replacement_of(pod), profile, row)

    def why_not(self, pod: Pod, profile: Profile, among: Mask) -> Blocker:
        """Why no row of `among` will do, for a pod that is on its node."""
        for resource, amount in profile.checked_requests(pod).items():
            among = among & (self._cluster.nodes.resource(resource).free >= float(amount))
        if not among.any():
            return Blocker("no-room", "", f"has {pod.key}, for which the nodes that stay have no room")
        causes: dict[str, None] = {}
        for cause, refused in self._refusals(pod, profile):
            if (among & refused).any():
                causes[cause] = None
                among = among & ~refused
        message = f"has a pod for which every node with room is ruled out: {', or '.join(causes)}"
        return Blocker("constraints", workload_name(self._cluster, pod), message)

    def _refusals(self, pod: Pod, profile: Profile) -> Iterator[tuple[str, Mask]]:
        transaction, everywhere = self._transaction, self._cluster.nodes.present
        restricted = list(restrictions(self._cluster, profile, pod))
        beside = transaction.judge(_beside_old_pod(pod), profile, everywhere)
        savepoint = transaction.savepoint()
        transaction.remove(pod)
        alone = transaction.judge(replacement_of(pod), profile, everywhere)
        transaction.rollback(savepoint)
        if reason := alone.error or alone.rejection:
            yield reason.message, everywhere
        yield from ((refusal.reason.message, refusal.rows) for _, refusal in alone.refusals)
        yield from ((cause, ~keeping) for cause, keeping in restricted)
        for _, refusal in beside.refusals:
            yield f"{refusal.reason.message} while the old pod runs", refusal.rows
