"""Namespaces' labels, and so whether a query takes in a pod."""

from collections.abc import Mapping

from stowage.model.topology import PodQuery
from stowage.model.workloads import Namespace
from stowage.state.changes import Change
from stowage.state.feed import Feed
from stowage.state.table import Table


class Namespaces(Table[Namespace]):
    def __init__(self, feed: Feed) -> None:
        def changed(old: Namespace | None, new: Namespace | None) -> None:
            feed.namespaces_changed.publish()
            feed.note(Change.NAMESPACE)

        super().__init__(changed)

    def matches(self, query: PodQuery, namespace: str, labels: Mapping[str, str]) -> bool:
        if query.namespace_selector is None:
            return namespace in query.namespaces and query.selector.matches(labels)
        if not query.namespace_selector.requirements:
            return query.selector.matches(labels)
        known = self.get(namespace)
        scope = {"kubernetes.io/metadata.name": namespace, **(known.labels if known else {})}
        in_scope = namespace in query.namespaces or query.namespace_selector.matches(scope)
        return in_scope and query.selector.matches(labels)
