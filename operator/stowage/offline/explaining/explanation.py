"""One pod's verdict, with all that a person or a script may want to know of it."""

from dataclasses import dataclass, field
from random import Random
from typing import Any

import msgspec
import numpy as np

from stowage.engine.cycle import Verdict, choose, judge
from stowage.engine.diagnosis import Diagnosis
from stowage.engine.effort import Effort, TooCostly
from stowage.engine.post_filter import post_filter, refusal_message
from stowage.engine.preemption import EvictionPlan
from stowage.engine.preemption.evaluator import Evaluation
from stowage.model.pod import PODS, Pod
from stowage.offline.devices.report import Report, report
from stowage.offline.explaining.causes.cause import Cause
from stowage.offline.explaining.causes.finder import CauseFinder
from stowage.offline.explaining.causes.kept_room import being_emptied
from stowage.offline.explaining.gangs import GangExplainer, GangExplanation
from stowage.offline.explaining.misses import Miss, nearest_misses
from stowage.offline.explaining.roles import NodeRole, node_roles
from stowage.offline.explaining.subjects import Subject
from stowage.offline.inventory import Inventory
from stowage.offline.policy_choice import PolicySet
from stowage.offline.simulation import controllers
from stowage.offline.simulation.store import Store
from stowage.plugins.base import PostFilterResult
from stowage.plugins.profile import Profile
from stowage.state.arrays import Floats, Ints

_MISSES = 5


class Refused(msgspec.Struct):
    plugin: str
    reason: str
    nodes: list[str]


class _Stranded(msgspec.Struct, gc=False):
    free: float
    before: float
    after: float


@dataclass
class Explanation:
    subject: Subject
    policy: str
    strategy: str
    feasible: list[str] = field(default_factory=list)
    """Sorted by name. The arrays below line up with it."""
    weights: dict[str, int] = field(default_factory=dict)
    scores: Ints = field(default_factory=lambda: np.zeros((0, 0), dtype=np.int64))
    """Weighted: a row for each node, and a column for each plugin in `weights`."""
    node: str | None = None
    refusals: list[Refused] = field(default_factory=list)
    reason: str = ""
    message: str = ""
    misses: list[Miss] = field(default_factory=list)
    preemption: EvictionPlan | None = None
    stranding: dict[str, Floats] = field(default_factory=dict)
    """By resource, a row for each node: the free units, and those stranded without and with the pod."""
    roles: list[NodeRole] = field(default_factory=list)
    """One for each node, if the policy packs by cost."""
    on_node: Report | None = None
    """Devices, footprint and enforcement: where the pod is bound, or else where it would go."""
    gang: GangExplanation | None = None
    hold_ups: list[Cause] = field(default_factory=list)
    """What keeps the pod from a node, whether or not it fits one."""
    obstacles: list[Cause] = field(default_factory=list)
    """The objects behind the reasons in `message`."""

    @property
    def pod(self) -> Pod:
        pod: Pod = self.subject.pod.record
        return pod

    def ranking(self) -> list[int]:
        """Indexes of `feasible`: the chosen node, then the rest from the highest total down."""
        order: list[int] = np.argsort(-self.scores.sum(axis=1), kind="stable").tolist()
        return sorted(order, key=lambda index: self.feasible[index] != self.node)

    def as_json(self) -> dict[str, Any]:
        pod = self.pod
        whole = {
            "kind": self.subject.kind,
            "policy": self.policy,
            "node": self.node,
            "feasible": self.feasible,
        }
        where_any = {
            "causes": self.hold_ups + self.obstacles,
            "scores": self._scores_by_node(),
            "reason": self.reason,
            "message": self.message,
            "refusals": self.refusals,
            "nearestMisses": self.misses,
            "preemption": self._preemption(),
            "packing": dict(zip(self.feasible, self.roles, strict=False)),
            "stranding": {name: self._stranding_by_node(rows) for name, rows in self.stranding.items()},
            "schedulerName": pod.scheduler_name * (pod.scheduler_name != self.policy),
            "gang": self.gang and self.gang.as_json(),
            "boundTo": pod.node_name,
            "schedulingGates": [gate.name for gate in pod.gates],
        }
        stated = {key: value for key, value in where_any.items() if value}
        return whole | stated | (self.on_node.data if self.on_node else {})

    def _preemption(self) -> dict[str, object]:
        if self.preemption is None:
            return {}
        return {
            "node": self.preemption.node,
            "victims": [pod.key for pod in self.preemption.victims],
            "leaving": [pod.key for pod in self.preemption.leaving],
            "budgetViolations": self.preemption.violations,
        }

    def _stranding_by_node(self, rows: Floats) -> dict[str, _Stranded]:
        figures = zip(self.feasible, rows.round(3).tolist(), strict=True)
        return {node: _Stranded(*each) for node, each in figures if each[0]}

    def _scores_by_node(self) -> dict[str, msgspec.Raw]:
        """Many nodes score alike, so each distinct set of scores is encoded once."""
        rows = list(map(tuple, self.scores.tolist()))
        encode, names = msgspec.json.encode, list(self.weights)
        encoded = {row: msgspec.Raw(encode(dict(zip(names, row, strict=True)))) for row in set(rows)}
        return dict(zip(self.feasible, map(encoded.__getitem__, rows), strict=True))


class Explainer:
    """Judges each subject alone: none is placed, and what one needs is taken away again after it."""

    def __init__(self, inventory: Inventory, policies: PolicySet) -> None:
        self._inventory, self._policies = inventory, policies
        self._engine = inventory.engine()
        self._store = Store(inventory, self._engine)
        self._cluster = self._engine.cluster
        self._gangs = GangExplainer(inventory, policies, self._engine, self._store)
        self._causes = CauseFinder(inventory, policies, self._engine)
        policies.install(self._engine)
        self._engine.refresh_promises(0.0)
        self._names = np.array([slot.name for slot in self._cluster.nodes.slots], dtype=object)
        self._name_ranks = np.argsort(np.argsort(self._names, kind="stable"))

    def explain(self, subject: Subject) -> Explanation:
        pod: Pod = subject.pod.record
        name = self._policies.name_for(pod.scheduler_name)
        unbound = self._policies.adopted(msgspec.structs.replace(pod, node_name="").paying(()))
        profile = self._engine.policies.profiles.get(unbound.scheduler_name)
        if profile is None:
            message = f"SchedulingPolicy {name} cannot be applied: it is not valid"
            return Explanation(subject, name, "not valid", reason="SchedulerError", message=message)
        explanation = Explanation(subject, name, profile.spec.scoring_strategy.type)
        controllers.make(self._store, subject.needs)
        if pod.node_name:
            explanation.on_node = self._report(subject, pod, pod.node_name)
            self._store.delete(PODS, pod.key)
        explanation.gang = self._gangs.explain(subject.pod) if pod.gang else None
        if explanation.gang:
            self._describe_member(explanation, explanation.gang, profile.weights)
        else:
            self._describe(explanation, *self._judge(unbound, profile))
        explanation.hold_ups = self._causes.hold_ups(subject, explanation.node)
        self._store.undo()
        return explanation

    def _judge(self, pod: Pod, profile: Profile) -> tuple[Verdict, Evaluation]:
        """Under the same limit on work as in the operator."""

        def attempt() -> tuple[Verdict, Evaluation]:
            verdict = judge(self._cluster, profile, pod)
            if len(verdict.rows):
                return verdict, Evaluation("")
            return verdict, self._engine.preemption.consider(verdict, Diagnosis(self._cluster, verdict))

        try:
            return Effort(self._cluster).finish(attempt)
        except TooCostly as error:
            verdict = Verdict(pod, profile)
            verdict.error = error.reason
            return verdict, Evaluation("")

    def _describe(self, explanation: Explanation, verdict: Verdict, evaluation: Evaluation) -> None:
        diagnosis = Diagnosis(self._cluster, verdict)
        explanation.refusals = self._refusals(diagnosis)
        if len(verdict.rows):
            self._describe_fit(explanation, verdict)
            return
        explanation.reason = "SchedulerError" if verdict.error else "Unschedulable"
        results = post_filter(self._cluster, verdict, lambda: PostFilterResult(evaluation.message))
        explanation.message = refusal_message(diagnosis, results)
        explanation.obstacles = list(self._causes.obstacles(verdict, diagnosis))
        explanation.preemption = evaluation.plan
        if not diagnosis.whole_pod:
            explanation.misses = nearest_misses(self._cluster, verdict.profile, verdict.pod, _MISSES)

    def _describe_member(
        self, explanation: Explanation, gang: GangExplanation, weights: dict[str, int]
    ) -> None:
        """A member has one node, which was chosen together with those of the others."""
        key = explanation.pod.key
        if choice := gang.choices.get(key):
            explanation.node, explanation.feasible = choice.node, [choice.node]
            explanation.weights = {name: weights[name] for name in choice.scores}
            weighted = [weights[name] * score for name, score in choice.scores.items()]
            explanation.scores = np.array([weighted], dtype=np.int64)
            return
        explanation.reason = gang.reason or "Unschedulable"
        explanation.message = (
            gang.message or f"Gang {gang.name} would start without this member, which has no room."
        )
        if gang.being_emptied is not None:
            explanation.obstacles = list(being_emptied(self._cluster, gang.being_emptied))
        if gang.evictions and (node := gang.nominated.get(key)):
            _, victims, leaving = gang.evictions
            explanation.preemption = EvictionPlan(node, tuple(victims), tuple(leaving), gang.violations)

    def _describe_fit(self, explanation: Explanation, verdict: Verdict) -> None:
        order = self._by_name(verdict.rows)
        explanation.feasible = self._names[verdict.rows[order]].tolist()
        explanation.node = node = self._names[verdict.rows[choose(self._cluster, verdict, Random(0))]]
        explanation.weights = {name: weight for name, weight, _ in verdict.scores}
        scores = np.zeros((len(order), len(verdict.scores)), dtype=np.int64)
        for column, (_, weight, unweighted) in enumerate(verdict.scores):
            scores[:, column] = weight * unweighted
        explanation.scores = scores[order]
        if packing := verdict.profile.packing:
            explanation.roles = node_roles(packing, verdict.pod, verdict.rows[order])
        if explanation.strategy == "LeastStranded":
            figures = self._cluster.stranding.figures(verdict.pod, verdict.rows[order])
            explanation.stranding = {name: np.column_stack(each) for name, each in figures.items()}
        if not explanation.pod.node_name:
            explanation.on_node = self._report(explanation.subject, verdict.pod, node)

    def _report(self, subject: Subject, pod: Pod, node: str) -> Report | None:
        """This is the first reading of a served pod's limits, which no verdict depends on."""
        try:
            return report(self._cluster, pod, subject.pod.json, node)
        except (ValueError, msgspec.DecodeError) as error:
            self._inventory.add_problem(f"{subject.pod.source}: Pod {subject.key}: its limits: {error}")
            return None

    def _refusals(self, diagnosis: Diagnosis) -> list[Refused]:
        grouped: dict[tuple[str, str], list[Ints]] = {}
        for plugin, refusal in diagnosis.blame:
            grouped.setdefault((plugin, refusal.reason.message), []).append(refusal.rows.nonzero()[0])
        refusals = []
        for (plugin, reason), parts in grouped.items():
            rows = np.unique(np.concatenate(parts))
            refusals.append(Refused(plugin, reason, self._names[rows[self._by_name(rows)]].tolist()))
        return sorted(refusals, key=lambda each: -len(each.nodes))

    def _by_name(self, rows: Ints) -> Ints:
        return np.argsort(self._name_ranks[rows])
