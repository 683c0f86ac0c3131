"""A pod's ResourceClaims, and what their devices take from the node's cpu, memory and hugepages."""

from collections.abc import Iterable
from typing import NamedTuple

from stowage.model.meta import Value, Wire
from stowage.model.quantity import Quantity, nanos, spell, whole


class StatedClaim(Wire, frozen=True):
    """An entry of `spec.resourceClaims`, or of `status.resourceClaimStatuses`."""

    name: str = ""
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class ClaimUse(NamedTuple):
    claim: str | None
    """The ResourceClaim's name, or `None` until it has been made from its template."""
    generated: bool
    containers: tuple[str, ...]


class Take(NamedTuple):
    """What devices take of one resource, in billionths."""

    resource: str
    mapped: int = 0
    per_pod: int = 0
    per_container: int = 0

    def total(self, containers: int) -> int:
        return self.mapped + self.per_pod + containers * self.per_container


def summed(takes: Iterable[Take]) -> tuple[Take, ...]:
    """One entry for each resource of which anything is taken, by name."""
    totals: dict[str, Take] = {}
    for take in takes:
        name, mapped, per_pod, per_container = totals.get(take.resource) or Take(take.resource)
        totals[name] = Take(
            name, mapped + take.mapped, per_pod + take.per_pod, per_container + take.per_container
        )
    return tuple(sorted(take for take in totals.values() if take.total(1)))


class ClaimCost(NamedTuple):
    """An entry of `status.nodeAllocatableResourceClaimStatuses`."""

    claim: str
    containers: tuple[str, ...]
    takes: tuple[Take, ...]

    def as_json(self) -> dict[str, object]:
        def entry(name: str, **amounts: int) -> list[dict[str, str]]:
            spelled = {field: spell(name, whole(name, amount)) for field, amount in amounts.items() if amount}
            return [{"name": name, **spelled}] if spelled else []

        mapping, overhead = [], []
        for take in self.takes:
            mapping += entry(take.resource, quantity=take.mapped)
            overhead += entry(take.resource, perPod=take.per_pod, perContainer=take.per_container)
        lists = {"containers": list(self.containers), "mapping": mapping, "overhead": overhead}
        return {"resourceClaimName": self.claim} | {field: items for field, items in lists.items() if items}


class _Amounts(Wire, frozen=True):
    name: str
    quantity: Quantity | None = None
    per_pod: Quantity | None = None
    per_container: Quantity | None = None


class StatedCost(Wire, frozen=True):
    resource_claim_name: str = ""
    containers: tuple[str, ...] = ()
    mapping: tuple[_Amounts, ...] = ()
    overhead: tuple[_Amounts, ...] = ()

    def read(self) -> ClaimCost:
        takes = (
            Take(it.name, *(max(nanos(each or 0), 0) for each in (it.quantity, it.per_pod, it.per_container)))
            for it in self.mapping + self.overhead
        )
        return ClaimCost(self.resource_claim_name, self.containers, summed(takes))


class PodClaims(Value, frozen=True):
    uses: tuple[ClaimUse, ...]
    """One for each distinct claim."""
    costs: tuple[ClaimCost, ...]
    """As the pod's status has them. They count only once the pod is on a node."""
    containers: bytes
    """The pod's `Containers` as JSON, from which its demand with any devices follows."""


class RequestMapping(Wire, frozen=True):
    container_name: str = ""
    resource_name: str = ""
    request_name: str = ""


class ExtendedClaimStatus(Wire, frozen=True):
    """`status.extendedResourceClaimStatus`: the claim that a scheduler has made for extended resources."""

    resource_claim_name: str = ""
    request_mappings: tuple[RequestMapping, ...] = ()
