"""Rules that relate a pod to other pods: affinity terms and spreading constraints."""

from collections.abc import Mapping
from functools import lru_cache

from stowage.model.meta import Value, Wire, share
from stowage.model.selectors import (
    EVERYTHING,
    NOTHING,
    LabelSelector,
    Selector,
    Trait,
    equal_to,
    selector_of,
)


class PodQuery(Value, frozen=True):
    """The pods that match a selector, in the namespaces that are listed or selected."""

    selector: Selector
    namespaces: frozenset[str]
    namespace_selector: Selector | None = None


@lru_cache(4096)
def without_exclusions(query: PodQuery) -> tuple[PodQuery, frozenset[Trait]]:
    """The query without its `NotIn` and `DoesNotExist`, and the traits that these exclude.

    No index can find the pods that lack a label. But queries that differ only in what they exclude, as those
    of JobSet's exclusive placement and of `mismatchLabelKeys` do, can share one count of the wider query. An
    index then finds the few pods to take off it.
    """
    excluding = {each for each in query.selector.requirements if each.excludes}
    if not excluding:
        return query, frozenset()
    wider = PodQuery(
        Selector(query.selector.requirements - excluding), query.namespaces, query.namespace_selector
    )
    return share(wider), frozenset(trait for each in excluding for trait in each.traits())


class PodTerm(Value, frozen=True):
    query: PodQuery
    topology_key: str
    weight: int = 0
    """Zero for a required term. A preferred one is positive for affinity and negative for anti-affinity."""


class AffinityTerm(Wire, frozen=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None

    def read(self, namespace: str, weight: int = 0) -> PodTerm:
        """The API server has already merged `matchLabelKeys` and `mismatchLabelKeys` into the selector."""
        if self.namespace_selector is None:
            query = PodQuery(selector_of(self.label_selector), frozenset(self.namespaces or [namespace]))
        else:
            scope = selector_of(self.namespace_selector)
            query = PodQuery(selector_of(self.label_selector), frozenset(self.namespaces), scope)
        return share(PodTerm(share(query), self.topology_key, weight))


class WeightedTerm(Wire, frozen=True):
    weight: int
    pod_affinity_term: AffinityTerm


class PodAffinity(
    Wire,
    frozen=True,
    rename={
        "required": "requiredDuringSchedulingIgnoredDuringExecution",
        "preferred": "preferredDuringSchedulingIgnoredDuringExecution",
    },
):
    required: tuple[AffinityTerm, ...] = ()
    preferred: tuple[WeightedTerm, ...] = ()


class Spread(Value, frozen=True):
    topology_key: str
    max_skew: int
    hard: bool
    selector: Selector = EVERYTHING
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    honour_affinity: bool = True
    honour_taints: bool = False

    def selector_for(self, labels: Mapping[str, str]) -> Selector:
        if not self.match_label_keys or self.selector == NOTHING:
            return self.selector
        return self.selector & equal_to({key: labels[key] for key in self.match_label_keys if key in labels})


class SpreadConstraint(Wire, frozen=True):
    max_skew: int
    topology_key: str
    when_unsatisfiable: str
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"

    def read(self) -> Spread:
        return Spread(
            self.topology_key,
            self.max_skew,
            _choice("whenUnsatisfiable", self.when_unsatisfiable, "DoNotSchedule", "ScheduleAnyway"),
            selector_of(self.label_selector),
            self.match_label_keys,
            self.min_domains,
            _choice("nodeAffinityPolicy", self.node_affinity_policy, "Honor", "Ignore"),
            _choice("nodeTaintsPolicy", self.node_taints_policy, "Honor", "Ignore"),
        )


def _choice(field: str, value: str, yes: str, no: str) -> bool:
    if value not in (yes, no):
        raise ValueError(f"{field} is {value[:40]!r}, and only {yes} and {no} are known")
    return value == yes
