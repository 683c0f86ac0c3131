"""Whether a pod may preempt, where, and what its status should say. Nothing here evicts or nominates."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stowage.engine.cycle import Verdict, lifting_earmarks
from stowage.engine.diagnosis import Diagnosis, summary
from stowage.engine.policies import Policies
from stowage.engine.preemption.gang_victims import GangVictims
from stowage.engine.preemption.lineup import Lineup
from stowage.engine.preemption.preemptor import Preemptor, Round
from stowage.engine.preemption.search import EvictionPlan, Search
from stowage.engine.preemption.victims import Fate, Victims, identity
from stowage.model.pod import Pod
from stowage.plugins.base import Rejected, Trigger, Unevaluable
from stowage.state.arrays import Mask
from stowage.state.cluster import Cluster

# kube-scheduler's words.
NEVER = "not eligible due to preemptionPolicy=Never."
VICTIMS_LEAVING = "not eligible due to a terminating pod on the nominated node."
NO_VICTIMS = "No preemption victims found for incoming pod"
NOT_HELPFUL = "Preemption is not helpful for scheduling"

NOMINEES_COMING = "not eligible until other nominated pods have been placed."
SPARES_FOREIGN = "Pods of other schedulers are spared, because the room that they freed was taken again."


class Evaluation(NamedTuple):
    message: str
    """For the end of the pod's message."""
    plan: EvictionPlan | None = None
    waiting: bool = False
    """The pod keeps its nominated node, and evicts nobody."""
    spares_foreign: bool = False
    triggers: tuple[Trigger, ...] = ()
    """With no plan, the changes after which evictions might help."""


def remark(*sentences: str) -> str:
    text = " ".join(filter(None, sentences))
    return f"preemption: {text}" if text else ""


class Evaluator:
    def __init__(self, cluster: Cluster, policies: Policies) -> None:
        self._cluster, self._policies = cluster, policies
        self._lineups: dict[bool, Lineup] = {}
        self.victims = Victims(cluster, self._touch)
        self.gangs = GangVictims(cluster, self.victims, self._touch)
        cluster.feed.pod_counted.follow(lambda row, pod, sign: self._touch((row,)))
        cluster.feed.mounts_changed.follow(lambda row: self._touch((row,)))
        cluster.feed.namespaces_changed.follow(self._forget_sums)

    def is_foreign(self, pod: Pod) -> bool:
        return not self._policies.serves(pod.scheduler_name)

    def consider(self, verdict: Verdict, diagnosis: Diagnosis, preemptor: Preemptor) -> Evaluation:
        cluster, pod, settings = self._cluster, verdict.pod, verdict.profile.spec.preemption
        if verdict.error or not cluster.nodes.count:
            return Evaluation("")
        outranks = cluster.pods.outranks_any(pod)
        if settings and not settings.enabled:
            return Evaluation(remark(f"switched off by SchedulingPolicy {verdict.profile.name}." * outranks))
        if not pod.may_preempt:
            return Evaluation(remark(NEVER))
        spares = preemptor.spares_foreign or pod.spares_other_schedulers
        if not outranks:
            return self._without_plan(self._no_plan(diagnosis.curable()), preemptor, spares)
        if preemptor.resting:
            return self._without_plan("", preemptor, spares)
        awaits_nominees = any(refusal.reason.awaits_nominees for _, refusal in diagnosis.blame)
        if awaits_nominees and pod.key not in cluster.nominations.by_pod:
            return self._without_plan(NOMINEES_COMING, preemptor, spares)
        try:
            with lifting_earmarks(cluster, verdict.profile, pod):
                return self._find_plan(verdict, diagnosis.curable(), preemptor, spares)
        except (Rejected, Unevaluable) as error:  # From a filter that no node had reached before.
            evaluation = self._without_plan(f"{error.reason.message}.", preemptor, spares)
            return evaluation._replace(triggers=((error.reason.wakes, error.reason.hint),))

    def _find_plan(self, verdict: Verdict, curable: Mask, preemptor: Preemptor, spares: bool) -> Evaluation:
        cluster, pod = self._cluster, verdict.pod

        def search(among: Mask) -> Search:
            return Search(cluster, verdict.profile, pod, self.lineup(spares), among)

        last = None if preemptor.is_unconfirmed else preemptor.round
        refilled = last is not None and last.foreign and self.refilled(pod, last)
        # A pod that is nominated already waits for that node, as in upstream's `PodEligibleToPreemptOthers`.
        if nomination := cluster.nominations.by_pod.get(pod.key):
            row = nomination.row
            here = search(curable & (np.arange(len(curable)) == row)).plan()
            if here and (not here.victims or (not refilled and self._victims_leaving(row, here))):
                why = VICTIMS_LEAVING if here.leaving else NOMINEES_COMING
                return self._without_plan(why, preemptor, spares)._replace(
                    plan=here._replace(victims=()), waiting=True
                )
        spares |= refilled
        everywhere = search(curable)
        if plan := everywhere.plan():
            return Evaluation(remark(SPARES_FOREIGN * spares), plan, spares_foreign=spares)
        emptied, tried = self._emptied(verdict, everywhere), int(np.count_nonzero(everywhere.tried))
        evaluation = self._without_plan(
            self._no_plan(curable, tried, emptied.counts().items()), preemptor, spares
        )
        return evaluation._replace(triggers=tuple(emptied.cures()))

    @staticmethod
    def _without_plan(why: str, preemptor: Preemptor, spares: bool) -> Evaluation:
        return Evaluation(remark(why, preemptor.refusal, SPARES_FOREIGN * spares), spares_foreign=spares)

    def _victims_leaving(self, row: int, plan: EvictionPlan) -> bool:
        return any(pod.preempted or self.victims.fate(row, pod) is Fate.CHOSEN for pod in plan.leaving)

    def refilled(self, pod: Pod, last: Round) -> bool:
        """Another scheduler does not see our nominations, and would take the room each time we freed it."""
        row = self._cluster.nodes.rows.get(last.node)
        return row is not None and any(
            other.priority < pod.priority and self.is_foreign(other) and identity(other) not in last.residents
            for other in self._cluster.nodes.slots[row].pods.values()
        )

    def _emptied(self, verdict: Verdict, search: Search) -> Diagnosis:
        """Why the nodes that were tried will not do even without their outranked pods."""
        emptied = Verdict(verdict.pod, verdict.profile)
        emptied.refusals = [
            (plugin, refusal._replace(rows=refusal.rows & search.tried))
            for plugin, refusal in search.refusals
        ]
        return Diagnosis(self._cluster, emptied)

    def _no_plan(self, curable: Mask, tried: int = 0, counts: Iterable[tuple[str, int]] = ()) -> str:
        potential, nodes = int(np.count_nonzero(curable)), self._cluster.nodes.count
        return summary(nodes, [*counts, (NO_VICTIMS, potential - tried), (NOT_HELPFUL, nodes - potential)])

    def lineup(self, spares_foreign: bool) -> Lineup:
        schedulers = frozenset(self._policies.profiles) if spares_foreign else None
        lineup = self._lineups.get(spares_foreign)
        if lineup is None or lineup.schedulers != schedulers:
            lineup = self._lineups[spares_foreign] = Lineup(
                self._cluster, self.victims, self.gangs, schedulers
            )
        return lineup

    def _forget_sums(self) -> None:
        for lineup in self._lineups.values():
            lineup.forget_sums()

    def _touch(self, rows: Iterable[int]) -> None:
        if self._lineups:
            rows = tuple(rows)
            for lineup in self._lineups.values():
                lineup.touch(rows)
