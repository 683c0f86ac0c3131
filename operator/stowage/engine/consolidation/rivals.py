"""Gives a node back when another scheduler's pod fits nowhere else.

That scheduler sees only our taint. It calls the pod unschedulable, and an autoscaler would add a node for it.
"""

import math
from functools import cached_property, partial

from stowage.engine.cycle import judge
from stowage.engine.diagnosis import Diagnosis
from stowage.engine.effort import Pacer, TooCostly
from stowage.engine.sharing.sharing import Sharing
from stowage.engine.tasks import Tasks
from stowage.model.pod import Pod
from stowage.model.policy import DEFAULT_SPEC
from stowage.plugins.profile import Profile
from stowage.plugins.steps import Pause, Task
from stowage.state.cluster import Cluster

_INTERVAL = 1.0
_INTERVAL_PER_GROUP = 0.05
"""One pod is judged for each group of equal pods. With many groups, we look less often."""


class WaitingRivals:
    def __init__(self, cluster: Cluster, sharing: Sharing, tasks: Tasks) -> None:
        self._cluster, self._sharing, self._tasks = cluster, sharing, tasks
        self._next_look = -math.inf

    @cached_property
    def _profile(self) -> Profile:
        """kube-scheduler's filters."""
        return Profile("", DEFAULT_SPEC, self._cluster)

    def give_back_nodes(self) -> Task:
        cluster, rivals, now = self._cluster, self._sharing.rivals, self._tasks.now
        if not rivals or now < self._next_look:
            return
        rows = (cluster.nodes.rows[node] for node in cluster.held.emptying)
        groups = dict.fromkeys(each for row in rows for each in rivals.fitting(row, now) if each.is_tried)
        self._next_look = now + max(_INTERVAL, _INTERVAL_PER_GROUP * len(groups))
        for group in groups:
            yield Pause()
            try:
                if group.pods:
                    yield from Pacer(cluster).run(partial(self._give_back_a_node, group.example))
            except TooCostly:
                continue

    def _give_back_a_node(self, pod: Pod) -> None:
        verdict = judge(self._cluster, self._profile, pod)
        if not len(verdict.rows):
            self._sharing.gives_back_a_node(Diagnosis(self._cluster, verdict))
