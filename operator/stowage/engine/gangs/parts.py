"""Splits a gang into the sets of members that required pod affinity ties to each other.

Placed one at a time, the first member of such a set picks its rack without regard for the rest, and the rest
are then stuck with it. So a set's domain is chosen for all of its members at once.
"""

from typing import NamedTuple

from stowage.model.pod import Pod
from stowage.model.topology import PodTerm
from stowage.state.namespaces import Namespaces
from stowage.state.query_index import QueryIndex


class Part(NamedTuple):
    members: list[Pod]
    labels: tuple[str, ...]
    """The topology keys of the terms that tie them. Empty for the members that are tied to none."""


def parts_of(members: list[Pod], namespaces: Namespaces) -> list[Part]:
    """The largest tied part comes first, and the members without ties last."""
    carriers: dict[PodTerm, list[int]] = {}
    for number, member in enumerate(members):
        for term in member.rules.affinity:
            carriers.setdefault(term, []).append(number)
    if not carriers:
        return [Part(members, ())]
    index: QueryIndex[PodTerm] = QueryIndex()
    for term in carriers:
        index.add(term, term.query)
    tied: dict[PodTerm, list[int]] = {}
    for number, member in enumerate(members):
        for term in index.candidates(member.namespace, member.labels):
            if namespaces.matches(term.query, member.namespace, member.labels):
                if term not in tied:
                    tied[term] = carriers[term].copy()
                tied[term].append(number)

    parents = list(range(len(members)))

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number

    for first, *others in tied.values():
        for other in others:
            parents[root(other)] = root(first)
    labels: dict[int, set[str]] = {}
    for term, (first, *_) in tied.items():
        labels.setdefault(root(first), set()).add(term.topology_key)
    found: dict[int | None, list[Pod]] = {}
    for number, member in enumerate(members):
        found.setdefault(root(number) if root(number) in labels else None, []).append(member)
    parts = [Part(each, () if key is None else tuple(sorted(labels[key]))) for key, each in found.items()]
    return sorted(parts, key=lambda part: (not part.labels, -len(part.members)))
