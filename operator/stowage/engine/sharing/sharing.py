"""The parts of this package put together, and the moments at which the engine consults them."""

from stowage.engine.cycle import Verdict
from stowage.engine.diagnosis import Diagnosis
from stowage.engine.policies import Policies
from stowage.engine.sharing.giving_way import GivingWay
from stowage.engine.sharing.holds import Holds, has_hard_taint
from stowage.engine.sharing.precedence import Precedence
from stowage.engine.sharing.rivals import Rivals
from stowage.engine.tasks import Tasks
from stowage.model.pod import Pod
from stowage.plugins.node_hold import BEING_EMPTIED
from stowage.plugins.steps import Permit
from stowage.state.cluster import Cluster


class Sharing:
    def __init__(self, cluster: Cluster, policies: Policies, tasks: Tasks, *, alone: bool) -> None:
        """If we are `alone`, as in a simulation, no other scheduler acts on its pods or looks at taints."""
        self._cluster, self._alone = cluster, alone
        self.rivals = Rivals(cluster, policies)
        self.holds = Holds(cluster, self.rivals, tasks, alone=alone)
        self._precedence = Precedence(cluster, self.rivals, self.holds, tasks)
        self._giving_way = GivingWay(cluster, self.rivals, self.holds, self._precedence, tasks)

    def chosen(self, pod: Pod, node: str) -> Permit | None:
        """A node has been chosen, and the pod is about to take its room. Returns what it must wait for."""
        if self._alone or not self.rivals:
            return None
        self._precedence.placed(pod, node)
        return self._giving_way.before_binding(pod, node)

    def rivals_for(self, pod: Pod, node: str) -> list[Pod]:
        """One of each group of other schedulers' pods that this pod would give way to on the node."""
        found = self._cluster.nodes.get(node)
        if not (self.rivals and found):
            return []
        groups = self._giving_way.contenders(pod, node, is_held=has_hard_taint(found))
        return [group.example for group in groups]

    def gives_back_a_node(self, diagnosis: Diagnosis) -> bool:
        """If the pod fits only on nodes that are being emptied, end the hold on one of them."""
        refusals = (refusal for _, refusal in diagnosis.blame if refusal.reason is BEING_EMPTIED)
        return any(self.holds.stop_emptying(refusal.rows) for refusal in refusals)

    def refused(self, verdict: Verdict) -> None:
        """The pod fits nowhere, and preemption has had its say."""
        if self._alone or not self.rivals or verdict.error or verdict.rejection:
            return
        if not self._cluster.nominations.node_of(verdict.pod.key):
            self._precedence.refused(verdict.pod, verdict.profile)
