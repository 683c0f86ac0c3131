"""Empties one node: holds it, starts each move when it is next, and gives up if the plan no longer holds.

Moves of different workloads run side by side. Each is validated with the real filters just before it starts.
"""

import math
from collections.abc import Iterator

from stowage.engine.consolidation.active_move import ActiveMove
from stowage.engine.consolidation.context import Context
from stowage.engine.consolidation.cooldowns import FAILED_MOVE
from stowage.engine.consolidation.outcomes import Cause, Result, Stopped
from stowage.engine.planning.movability import must_move, node_blocker, still_running
from stowage.engine.planning.plan import Blocker, Drain, Method, Move
from stowage.model.holds import Purpose
from stowage.model.pod import Pod
from stowage.plugins.steps import Note, Observation, Sleep, Task
from stowage.state.holds import Hold

_HOLD_OWNER = "consolidation"
_UNKNOWN_SAVING = "This node can be removed. The saving is not known, as an earlier leader planned it"
_HOLD_TIMEOUT = 30.0
_BLOCKED_TIMEOUT = 45.0
"""Seconds for which a move may be blocked once it is next. The pod that moved before it counts for quotas and
anti-affinity until it has terminated, which may take 30 seconds by default."""


def _stage(move: Move) -> int:
    """A node's moves are made in three stages, and only those of the first run side by side.

    Evictions come after the moves that can be undone, so that none is made for a node that has to stay after
    all. A pod with required affinity comes last, because it may have to follow any of the others.
    """
    return 2 if move.pod.rules.affinity else 1 if move.method is Method.EVICT else 0


class ActiveDrain:
    def __init__(self, context: Context, policy: str, node: str, planned: Drain | None) -> None:
        """`planned` is `None` for a node that an earlier leader began. The caller then adds its moves."""
        self._context, self.policy, self.node = context, policy, node
        self.is_taken_over = planned is None
        self.saving = planned.saving if planned else 0.0
        """An earlier leader may have put empty nodes into use for this one, so its drain claims none."""
        self.moves: list[ActiveMove] = []
        """Those that are not finished, in the order in which they are made."""
        self.moved = 0
        self.is_emptied = False
        self.stopped: Stopped | None = None
        self._needs_cooldown = False
        self._blocked_since: dict[ActiveMove, float] = {}
        for move in sorted(planned.moves if planned else (), key=_stage):
            self.add(ActiveMove(context.cluster, context.tasks, move))

    def add(self, move: ActiveMove) -> None:
        self.moves.append(move)
        self._context.under_way.add(move, self._context.requests(move.pod))
        if self.is_taken_over:
            self._context.under_way.start(move)

    def stop(self, cause: Cause, message: str) -> None:
        """Give the node back at once, and undo the moves that are running."""
        if self.stopped or self.is_emptied:
            return
        self.stopped = Stopped(cause, message)
        # A node is not to blame if consolidation is switched off, even if it is soon switched on again.
        is_enabled = self._context.settings(self.policy).moves_pods
        self._needs_cooldown = is_enabled and not self.is_taken_over and cause is not Cause.NO_RIGHT
        self._context.holds.release(self.node, _HOLD_OWNER)
        for move in self.moves.copy():
            if move in self._context.under_way.running:
                move.stop(Cause.CHANGE, message)
            else:
                self._remove(move)

    def run(self) -> Task:
        holds, began = self._context.holds, self._context.tasks.now
        holds.put(self.node, _HOLD_OWNER, Hold(Purpose.EMPTYING))
        if self.is_taken_over:
            self._review()
            for move in self.moves.copy():
                self._start(move)
        else:
            yield from self._note("Emptying", f"Moving {len(self.moves)} pod(s) to other nodes")
            if not (yield from holds.wait(self.node, _HOLD_TIMEOUT, lambda: not self.stopped)):
                self.stop(Cause.CHANGE, "it could not be held against other schedulers")
        while self.moves:
            self._review()
            yield from self._start_moves()
            yield Sleep(min(max((self._context.tasks.now - began) / 50, 0.1), 1.0))
        yield from self._finish()

    def _review(self) -> None:
        """Give up if anything has come to stand in the way of the node as a whole."""
        for move in self.moves:
            if move.expects_replacement and move.is_placed:  # Perhaps by another scheduler.
                self._context.under_way.release_room(move)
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
        if not settings.selector().matches(node.labels):
            yield f"policy {self.policy} no longer selects node {self.node}"
        if blocker := node_blocker(cluster, node):
            yield self._as_clause(blocker)
        if not self._context.holds.has(self.node, _HOLD_OWNER):
            yield f"a pending pod fits only on node {self.node}"
        if not self.is_taken_over:
            yield from (f"pod {pod.key} has arrived on node {self.node}" for pod in self._unplanned_pods())
        for target in dict.fromkeys(move.target for move in self.moves if move not in under_way.running):
            if not under_way.leaves_room(target, {}):
                yield f"node {target} no longer has the room that was kept there"

    def _as_clause(self, blocker: Blocker) -> str:
        return blocker.sentence(f"node {self.node}").rstrip(".")

    def _unplanned_pods(self) -> Iterator[Pod]:
        """The pods that would have to move, and that no move is under way for."""
        nodes = self._context.cluster.nodes
        for pod in nodes.slots[nodes.rows[self.node]].pods.values():
            if must_move(pod) and pod.uid not in self._context.under_way.by_pod:
                yield pod

    def _start_moves(self) -> Task:
        for move in self.moves.copy():
            if self.stopped or move in self._context.under_way.running or move not in self.moves:
                continue
            if not still_running(self._context.cluster, move.pod):
                self._remove(move)
            elif self._is_next(move):
                blocker = yield from self._context.validate(move.planned)
                self._review()  # Pods may have been scheduled during the validation.
                if self.stopped or not self._is_next(move):
                    continue
                if blocker is None:
                    self._start(move)
                elif self._has_waited_enough(move, blocker):
                    self.stop(Cause.CHANGE, self._as_clause(blocker))
            else:
                self._blocked_since.pop(move, None)

    def _is_next(self, move: ActiveMove) -> bool:
        may_start = _stage(move.planned) == 0 or move is self.moves[0]
        return may_start and self._context.under_way.is_next(move)

    def _has_waited_enough(self, move: ActiveMove, blocker: Blocker) -> bool:
        if blocker.reason == FAILED_MOVE:  # A cooldown outlasts any wait.
            return True
        now, running = self._context.tasks.now, self._context.under_way.running
        since = self._blocked_since.setdefault(move, now)
        if now < since + _BLOCKED_TIMEOUT:
            return False
        # The moves that were running then have extra pods, which spreading and affinity count.
        oldest = min((each.began for each in running if not each.is_stuck), default=math.inf)
        return blocker.reason != "constraints" or oldest > since

    def _start(self, move: ActiveMove) -> None:
        def run() -> Task:
            yield from move.run()
            self._move_ended(move)

        self._context.under_way.start(move)
        self._context.tasks.start(run(), move.pod, lambda error: self._move_ended(move))

    def _move_ended(self, move: ActiveMove) -> None:
        context = self._context
        self._remove(move)
        if move.result is Result.MOVED:
            self.moved += 1
            if move.replacement:
                context.cooldowns.pod_moved(move.replacement)
        else:
            stopped = move.stopped or Stopped(Cause.REFUSAL, "of an internal error")
            context.cooldowns.move_failed(move.planned, stopped)
            self.stop(stopped.cause, str(stopped))

    def _remove(self, move: ActiveMove) -> None:
        self.moves.remove(move)
        self._blocked_since.pop(move, None)
        self._context.under_way.remove(move)

    def _finish(self) -> Task:
        context = self._context
        self._review()
        if self.stopped:
            if self._needs_cooldown:
                context.cooldowns.node_given_up(self.node, self.stopped)
            yield from self._note("EmptyingStopped", f"The node stays in use, because {self.stopped}")
        elif any(self._unplanned_pods()):
            self.stop(Cause.CHANGE, "the rest of an earlier leader's moves must be planned again")
        else:
            self.is_emptied = True
            context.holds.put(self.node, _HOLD_OWNER, Hold(Purpose.EMPTIED))
            context.cooldowns.node_emptied(self.node)
            yield Observation("stowage_emptied_nodes_total")
            yield Observation("stowage_freed_hourly_cost_total", self.saving)
            saving = f"Removing this node saves {context.in_words(self.policy, self.saving)}"
            yield from self._note("Emptied", _UNKNOWN_SAVING if self.is_taken_over else saving)

    def _note(self, reason: str, message: str) -> Task:
        if node := self._context.cluster.nodes.get(self.node):
            yield Note(node, self.policy, "Normal", reason, "Consolidating", message)
