"""Empties one node: holds it, starts each move when its turn comes, and gives up if the plan no longer holds.

Moves of different workloads run side by side. Each is checked against the real filters just before it starts.
"""

import math
from collections.abc import Iterator

from stowage.engine.consolidation import rests
from stowage.engine.consolidation.context import Context
from stowage.engine.consolidation.relocation import Cause, Relocation, Result, Stopped
from stowage.engine.planning.movability import must_move, node_blocker, workload_name
from stowage.engine.planning.plan import Blocker, Method
from stowage.model.cost import PriceList
from stowage.model.holds import Purpose
from stowage.model.pod import Pod
from stowage.plugins.steps import Note, Observation, Sleep, Task
from stowage.state.holds import Hold

_OWNER = "consolidation"
_EMPTIED = "consolidation, finished"
_HOLD_PATIENCE = 30.0
_BLOCKER_PATIENCE = 10.0
"""Seconds for which a move may be blocked at its turn. Budgets and quotas lag behind the move before it."""


class NodeDrain:
    def __init__(self, context: Context, policy: str, node: str, saving: float | None) -> None:
        """`saving` is `None` for a node that an earlier leader began, of whose plan we know nothing."""
        self._context, self.policy, self.node, self.saving = context, policy, node, saving
        self.relocations: list[Relocation] = []
        """Those that are not finished, in the order of the plan."""
        self.moved = 0
        self.is_emptied = False
        self.stopped: Stopped | None = None
        self._blocked_since: dict[Relocation, float] = {}

    def add(self, relocation: Relocation) -> None:
        self.relocations.append(relocation)
        self._context.under_way.add(relocation, self._context.requests(relocation.move.pod))

    def _start(self, relocation: Relocation) -> None:
        self._context.under_way.running[relocation] = None
        self._context.tasks.start(
            self._relocate(relocation), relocation.move.pod, lambda error: self._learn_from(relocation)
        )

    def stop(self, cause: Cause, message: str) -> None:
        """Give the node back at once, and undo the moves that are running."""
        if self.stopped or self.is_emptied:
            return
        self.stopped = Stopped(cause, message)
        self._context.holds.release(self.node, _OWNER)
        for relocation in self.relocations.copy():
            if relocation in self._context.under_way.running:
                relocation.stop(Cause.CHANGE, message)
            else:
                self._forget(relocation)

    def run(self) -> Task:
        holds, began = self._context.holds, self._context.tasks.now
        holds.put(self.node, _OWNER, Hold(Purpose.EMPTYING))
        if self.saving is None:
            self._context.under_way.running.update(dict.fromkeys(self.relocations))
            self.review()
            for relocation in self.relocations.copy():
                self._start(relocation)
        else:
            yield from self._note("Emptying", f"Moving {len(self.relocations)} pod(s) to other nodes")
            if not (yield from holds.wait(self.node, _HOLD_PATIENCE, lambda: not self.stopped)):
                self.stop(Cause.CHANGE, "it could not be held against other schedulers")
        while self.relocations:
            self.review()
            yield from self._start_moves()
            yield Sleep(min(max((self._context.tasks.now - began) / 50, 0.1), 1.0))
        yield from self._finish()

    def review(self) -> None:
        """Give up if anything has come to stand in the way of the node as a whole."""
        for relocation in self.relocations:
            if relocation.expects_replacement and relocation.is_placed:  # Perhaps by another scheduler.
                self._context.under_way.release_room(relocation)
        if not self.stopped and (obstacle := next(self._obstacles(), "")):
            self.stop(Cause.CHANGE, obstacle)

    def _obstacles(self) -> Iterator[str]:
        cluster, under_way = self._context.cluster, self._context.under_way
        node, settings = cluster.nodes.get(self.node), self._context.settings(self.policy)
        if not settings.moves_pods:
            yield f"policy {self.policy} no longer has consolidation switched on"
        if node is None:
            yield f"node {self.node} has gone"
            return
        if not settings.selects(node.labels):
            yield f"policy {self.policy} no longer selects node {self.node}"
        if blocker := node_blocker(cluster, node):
            yield blocker.sentence(f"node {self.node}").rstrip(".")
        if not self._context.holds.has(self.node, _OWNER):
            yield f"a pending pod fits only on node {self.node}"
        if self.saving is not None:
            yield from (f"pod {pod.key} has arrived on node {self.node}" for pod in self._strangers())
        waiting = (each for each in self.relocations if each not in under_way.running)
        for target in dict.fromkeys(each.move.target for each in waiting):
            if not under_way.leaves_room(target, {}):
                yield f"node {target} no longer has the room that was kept there"

    def _strangers(self) -> Iterator[Pod]:
        """The pods that would have to move, and that no move is under way for."""
        nodes = self._context.cluster.nodes
        for pod in nodes.slots[nodes.rows[self.node]].pods.values():
            if must_move(pod) and pod.uid not in self._context.under_way.by_pod:
                yield pod

    def _start_moves(self) -> Task:
        cluster, under_way = self._context.cluster, self._context.under_way
        for relocation in self.relocations.copy():
            if self.stopped or relocation in under_way.running or relocation not in self.relocations:
                continue
            pod = cluster.pods.placed.get(relocation.move.pod.key)
            if not (pod and pod.uid == relocation.move.pod.uid and must_move(pod)):
                self._forget(relocation)  # It has left by itself.
            elif self._has_turn(relocation):
                blocker = yield from self._context.check(relocation.move)
                self.review()
                if self.stopped or not self._has_turn(relocation):
                    continue
                if blocker is None:
                    self._start(relocation)
                elif self._has_waited_enough(relocation, blocker):
                    self.stop(Cause.CHANGE, blocker.sentence(f"node {self.node}").rstrip("."))
            else:
                self._blocked_since.pop(relocation, None)

    def _has_turn(self, relocation: Relocation) -> bool:
        """A pod with required affinity waits for the pods before it, since it may have to follow them."""
        move, under_way = relocation.move, self._context.under_way
        if move.pod.rules.affinity and relocation is not self.relocations[0]:
            return False
        if move.method is Method.EVICT and any(
            each.move.method is Method.EVICT and each in under_way.running for each in self.relocations
        ):
            return False
        return under_way.has_turn(relocation)

    def _has_waited_enough(self, relocation: Relocation, blocker: Blocker) -> bool:
        """Running moves change the counts that spreading and affinity go by, so they are waited out first."""
        now, running = self._context.tasks.now, self._context.under_way.running
        since = self._blocked_since.setdefault(relocation, now)
        oldest = min((each.began for each in running if not each.is_stuck), default=math.inf)
        return now >= since + _BLOCKER_PATIENCE and (blocker.reason != "constraints" or oldest > since)

    def _relocate(self, relocation: Relocation) -> Task:
        yield from relocation.run()
        self._learn_from(relocation)

    def _learn_from(self, relocation: Relocation) -> None:
        context, pod = self._context, relocation.move.pod
        self._forget(relocation)
        if relocation.result is Result.MOVED:
            self.moved += 1
            if relocation.replacement:
                after = context.settings(self.policy).seconds_before_emptying
                context.rests.moved(relocation.replacement.uid, after)
            return
        stopped = relocation.stopped or Stopped(Cause.REFUSAL, "of an internal error")
        if stopped.cause is Cause.REFUSAL:
            context.rests.workloads.add(relocation.workload, rests.AFTER_A_REFUSAL, str(stopped))
        elif stopped.cause is Cause.REPLACEMENT:
            context.rests.workloads.add(relocation.workload, rests.AFTER_A_FAILED_MOVE, str(stopped))
            if relocation.move.method is Method.EVICT:
                name = workload_name(context.cluster, pod)
                context.rests.evictions.add(self.policy, rests.AFTER_A_FAILED_MOVE, name)
        self.stop(stopped.cause, str(stopped))

    def _forget(self, relocation: Relocation) -> None:
        self.relocations.remove(relocation)
        self._blocked_since.pop(relocation, None)
        self._context.under_way.remove(relocation)

    def _finish(self) -> Task:
        context = self._context
        self.review()
        node = context.cluster.nodes.get(self.node)
        if self.stopped or node is None:
            is_still_wanted = context.settings(self.policy).moves_pods and self.saving is not None
            if is_still_wanted and self.stopped and self.stopped.cause is not Cause.NO_RIGHT:
                context.rests.sources.add(self.node, rests.AFTER_GIVING_UP_A_NODE, str(self.stopped))
            yield from self._note("EmptyingStopped", f"The node stays in use, because {self.stopped}")
        elif any(self._strangers()):
            self.stop(Cause.CHANGE, "the rest of an earlier leader's moves must be planned again")
        else:
            self.is_emptied = True
            if self.saving is None:
                self.saving = (
                    PriceList(context.policies.profiles[self.policy].spec.prices).of_node(node).hourly
                )
            context.holds.put(self.node, _EMPTIED, Hold(Purpose.EMPTIED))
            context.holds.release(self.node, _OWNER)
            context.rests.emptied.add(self.node, rests.HOUR)
            yield Observation("stowage_emptied_nodes_total")
            yield Observation("stowage_freed_hourly_cost_total", self.saving)
            yield from self._note("Emptied", f"Removing this node saves {self.saving:.4g} an hour")

    def _note(self, reason: str, message: str) -> Task:
        if node := self._context.cluster.nodes.get(self.node):
            yield Note(node, self.policy, "Normal", reason, "Consolidating", message)
