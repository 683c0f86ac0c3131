"""Places and removes pods on trial, and then keeps all of that or none of it.

A transaction changes the real state and records how to undo each change. So the ordinary filters and scorers
see its pods, volumes and devices, and it needs no copy of the cluster. Until it commits, the feed withholds
every reaction: no pod is woken, nothing is written and nothing is counted.

Only one line of work may use the state at a time. A task that must wait, or that lets real pods go first,
takes its trial state out with `pause` and puts it back with `resume`. The cluster may have changed in
between, so `commit` then runs the filters again for every placement.

    with Transaction(cluster) as transaction:
        for pod in pods:
            verdict = transaction.judge(pod, profile, among=rack)
            if not len(verdict.rows):
                return  # Leaving the block rolls back.
            transaction.place(pod, profile, int(verdict.rows[verdict.totals.argmax()]))
        assumed = transaction.commit()
"""

from collections.abc import Generator
from functools import partial
from types import TracebackType
from typing import Any, NamedTuple, Self

from stowage.engine.cycle import Verdict, feasible, judge, lifting_earmarks
from stowage.model.pod import Pod
from stowage.plugins.base import Assumption, Rejected, Unevaluable
from stowage.plugins.profile import Profile
from stowage.plugins.steps import Pause, Step
from stowage.state.arrays import Mask
from stowage.state.cluster import Cluster
from stowage.state.undo_log import UndoLog


class Assumed(NamedTuple):
    """A pod that counts as being on a node, although no binding says so yet."""

    pod: Pod
    """As it was judged."""
    profile: Profile
    node: str
    assumptions: tuple[Assumption, ...]
    """Its volumes and devices, which are held in memory."""


class Conflict(Exception):
    """The cluster changed during a pause, and a step no longer holds. The transaction is rolled back."""


class _Step(NamedTuple):
    pod: Pod
    assumed: Assumed | None
    """`None` for a removal or a withdrawal."""
    was_pending: bool
    log_length: int
    """That of the undo log before this step."""
    is_withdrawal: bool = False


class Transaction:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._log = UndoLog(cluster)
        self._steps: list[_Step] = []
        self._assumed: dict[str, Assumed] = {}
        self._paused: list[_Step] | None = None
        """The steps to replay."""
        self._must_recheck = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.rollback()

    def judge(self, pod: Pod, profile: Profile, among: Mask | None = None) -> Verdict:
        """`among` limits the nodes that the pod is judged for. Rules still count the pods on all nodes."""
        return judge(self._cluster, profile, pod, among)

    def feasible(self, pod: Pod, profile: Profile, among: Mask | None = None) -> Mask:
        """The filters alone. No row is feasible for a pod that is rejected or cannot be evaluated."""
        try:
            return feasible(self._cluster, profile, pod, among)
        except (Rejected, Unevaluable):
            return self._cluster.nodes.present & False

    def place(self, pod: Pod, profile: Profile, row: int) -> Assumed:
        """Assume the pod on a row that has passed the filters. To move a placed pod, remove it first."""
        cluster, log, length = self._cluster, self._log, len(self._log)
        if pod.key in cluster.pods.placed:
            raise ValueError(f"pod {pod.key} is placed already")
        node, assumptions = cluster.nodes.slots[row].name, self._reserve(pod, profile, row)
        charged = pod.on(node)
        for assumption in assumptions:
            charged = assumption.charge(charged)
            log.do(assumption.assume, assumption.release)
        self._withdraw_promise(pod.key)
        log.do(partial(cluster.pods.put, charged), partial(cluster.pods.drop, pod.key))
        assumed = Assumed(pod, profile, node, assumptions)
        log.do(partial(self._assumed.__setitem__, pod.key, assumed), partial(self._assumed.pop, pod.key))
        self._steps.append(_Step(pod, assumed, pod.key in cluster.pending, length))
        return assumed

    def remove(self, pod: Pod) -> None:
        """Take a placed pod off its node, and free the devices that it alone uses.

        This evicts nobody. A commit keeps the pod out of the state, which only suits a copy of a cluster.
        """
        cluster, log, length = self._cluster, self._log, len(self._log)
        placed = cluster.pods.placed[pod.key]
        log.do(partial(cluster.pods.drop, pod.key), partial(cluster.pods.put, placed))
        if own := self._assumed.get(pod.key):
            log.do(partial(self._assumed.pop, pod.key), partial(self._assumed.__setitem__, pod.key, own))
            for assumption in own.assumptions:
                log.do(assumption.release, assumption.assume)
        claims = cluster.devices.tracker.claims
        for claim in list(cluster.devices.tracker.claims_without(placed)):
            log.do(partial(claims.put, claim), partial(claims.put, claims[claim.key]))
        self._steps.append(_Step(placed, None, False, length))

    def withdraw(self, pod: Pod) -> None:
        """Free the room that is promised to a pending pod, if any, without placing the pod."""
        if any(pod.key in room.by_pod for room in self._cluster.promised_rooms):
            self._steps.append(_Step(pod, None, True, len(self._log), is_withdrawal=True))
            self._withdraw_promise(pod.key)

    def savepoint(self) -> int:
        return len(self._steps)

    def rollback(self, savepoint: int = 0) -> None:
        """Undo every step since the savepoint, or with none every step."""
        if savepoint == 0:
            self._log.rollback()
        elif savepoint < len(self._steps):
            self._log.rollback(self._steps[savepoint].log_length)
        del self._steps[savepoint:]

    def commit(self) -> list[Assumed]:
        """Keep every step. The caller hands the pods to `Placements`, which binds them. Raises `Conflict`."""
        if self._must_recheck:
            steps = self._steps.copy()
            self.rollback()
            self._replay(steps, with_filters=True)
        assumed = list(self._assumed.values())
        self._log.commit()
        self._steps, self._assumed, self._must_recheck = [], {}, False
        return assumed

    def pause(self) -> None:
        self._paused = self._steps.copy()
        self.rollback()

    def resume(self) -> None:
        """Savepoints still hold afterwards, but rows and masks from before may not. Raises `Conflict`."""
        assert self._paused is not None, "the transaction is not paused"
        steps, self._paused = self._paused, None
        self._replay(steps, with_filters=False)
        self._must_recheck = bool(steps)

    def let_pods_go_first(self) -> Generator[Step, Any, None]:
        """For a task: pause and resume. Each call replays every step so far. Raises `Conflict`."""
        self.pause()
        yield Pause()
        self.resume()

    def _withdraw_promise(self, key: str) -> None:
        """A pod that takes its place no longer needs what was kept for it."""
        earmarks = self._cluster.earmarks
        if key in earmarks.stale:
            priority = earmarks.stale[key]
            self._log.do(partial(earmarks.stale.pop, key), partial(earmarks.stale.update, {key: priority}))
        if chosen := earmarks.by_pod.get(key):
            self._log.do(partial(earmarks.drop, key), partial(earmarks.restore, key, chosen))
        for room in self._cluster.promised_rooms:
            if promise := room.by_pod.get(key):
                self._log.do(partial(room.clear, key), partial(room.restore, promise))

    def _reserve(self, pod: Pod, profile: Profile, row: int) -> tuple[Assumption, ...]:
        reservers = profile.reservers(pod)
        if not reservers:
            return ()
        with lifting_earmarks(self._cluster, profile, pod):
            return tuple(filter(None, [each.reserve(pod, row) for each in reservers]))

    def _replay(self, steps: list[_Step], *, with_filters: bool) -> None:
        for step in steps:
            if step.is_withdrawal:  # It stays a step even if the promise has gone, so that savepoints hold.
                self._steps.append(step._replace(log_length=len(self._log)))
                self._withdraw_promise(step.pod.key)
                continue
            if why := self._obstacle(step, with_filters):
                self.rollback()
                raise Conflict(f"pod {step.pod.key} {why}")
            if step.assumed:
                self.place(step.pod, step.assumed.profile, self._cluster.nodes.rows[step.assumed.node])
            else:
                self.remove(step.pod)

    def _obstacle(self, step: _Step, with_filters: bool) -> str:
        """Why a step cannot be taken again, if so."""
        cluster, pod = self._cluster, step.pod
        placed, pending = cluster.pods.placed.get(pod.key), cluster.pending.get(pod.key)
        if step.assumed is None:
            return "" if placed and (placed.uid, placed.node_name) == (pod.uid, pod.node_name) else "has left"
        if placed:
            return "has been placed"
        if step.was_pending and not (pending and (pending.uid, pending.needs()) == (pod.uid, pod.needs())):
            return "has changed"
        profile, node = step.assumed.profile, step.assumed.node
        if not cluster.nodes.get(node):
            return f"has lost node {node}"
        must_filter = with_filters or profile.reservers(pod)  # Volumes and devices are chosen again.
        if must_filter and not self.feasible(pod, profile, cluster.matching.named((node,))).any():
            return f"no longer fits node {node}"
        return ""
