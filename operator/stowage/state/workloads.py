"""The Services, controllers, disruption budgets and quotas that apply to a pod."""

from typing import Any

from stowage.model.budgets import BUDGETS, Budget
from stowage.model.deployments import DEPLOYMENTS, Deployment
from stowage.model.meta import Kind, Record
from stowage.model.pod import Pod
from stowage.model.quotas import QUOTAS, Quota
from stowage.model.selectors import EVERYTHING, Selector
from stowage.model.topology import PodQuery
from stowage.model.workloads import CONTROLLERS, SERVICES, Controller, Service
from stowage.state.changes import Change
from stowage.state.feed import Feed
from stowage.state.query_index import QueryIndex
from stowage.state.table import Store, Table


class Workloads:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._services: QueryIndex[Service] = QueryIndex()
        self._budgets: QueryIndex[Budget] = QueryIndex()
        self._controllers: dict[tuple[str, str], Table[Controller]] = {
            (kind.api_version, kind.name): Table(self._controller_changed) for kind in CONTROLLERS
        }
        self._revisions: dict[str, dict[str, int]] = {}
        """By the key of a Deployment, the names of its ReplicaSets and their revisions."""
        self.deployments: Table[Deployment] = Table(lambda old, new: None)
        self._quotas: dict[str, dict[str, Quota]] = {}
        """By namespace, and then by key."""
        self.stores: dict[Kind[Record], Store] = {
            SERVICES: Table(self._service_changed),
            BUDGETS: Table(self._budget_changed),
            DEPLOYMENTS: self.deployments,
            QUOTAS: Table(self._quota_changed),
            **{kind: self._controllers[kind.api_version, kind.name] for kind in CONTROLLERS},
        }

    def controller(self, pod: Pod) -> Controller | None:
        """The pod's ReplicaSet, StatefulSet or ReplicationController."""
        owner = pod.controller
        if owner and (table := self._controllers.get((owner.api_version, owner.kind))):
            return table.get(f"{pod.namespace}/{owner.name}")
        return None

    def deployment(self, pod: Pod) -> Deployment | None:
        """The Deployment of the pod's ReplicaSet."""
        controller = self.controller(pod)
        owner = controller.owner if controller else None
        if owner and (owner.api_version, owner.kind) == (DEPLOYMENTS.api_version, DEPLOYMENTS.name):
            return self.deployments.get(f"{pod.namespace}/{owner.name}")
        return None

    def older_replica_sets(self, pod: Pod) -> list[str]:
        """The names of those ReplicaSets of the pod's Deployment that came before its own."""
        own = self.controller(pod)
        if own is None or own.owner is None:
            return []
        revisions = self._revisions.get(_owner_key(own), {})
        # One that has no revision yet was made for a manifest that is only being tried out.
        return [name for name, each in revisions.items() if own.revision is None or each < own.revision]

    def quotas(self, namespace: str) -> list[Quota]:
        return list(self._quotas.get(namespace, {}).values())

    def siblings(self, pod: Pod) -> Selector:
        """Selects the pods that share all of this one's Services and its controller; empty if it has none."""
        controller = self.controller(pod)
        own = selector = controller.selector if controller else EVERYTHING
        for service in self._services.candidates(pod.namespace, pod.labels):
            if service.selector.matches(pod.labels):
                selector &= service.selector
        if pod.controller and pod.controller.kind == "ReplicationController":
            # kube-scheduler merges these selectors as maps, so the controller's value of a label stands.
            keys = {each.key for each in own.requirements}
            return own & Selector(frozenset(each for each in selector.requirements if each.key not in keys))
        return selector

    def budgets(self, pod: Pod) -> list[Budget]:
        """As for the Eviction API, a budget with an empty selector covers every pod in its namespace."""
        candidates = self._budgets.candidates(pod.namespace, pod.labels)
        return [budget for budget in candidates if budget.selector.matches(pod.labels)]

    def _reindex(
        self,
        index: QueryIndex[Any],
        old: Service | Budget | None,
        new: Service | Budget | None,
    ) -> None:
        if old:
            index.discard(old)
        # A Service with no selector has no pods.
        if new and (new.selector.requirements or isinstance(new, Budget)):
            index.add(new, PodQuery(new.selector, frozenset([new.key.partition("/")[0]])))

    def _service_changed(self, old: Service | None, new: Service | None) -> None:
        self._reindex(self._services, old, new)
        self._feed.note(Change.WORKLOAD)

    def _budget_changed(self, old: Budget | None, new: Budget | None) -> None:
        self._reindex(self._budgets, old, new)
        self._feed.budget_changed.publish(old, new)

    def _quota_changed(self, old: Quota | None, new: Quota | None) -> None:
        if new:
            self._quotas.setdefault(new.namespace, {})[new.key] = new
        elif old:
            del self._quotas[old.namespace][old.key]
            if not self._quotas[old.namespace]:
                del self._quotas[old.namespace]

    def _controller_changed(self, old: Controller | None, new: Controller | None) -> None:
        if old and old.owner and old.revision is not None:
            self._revisions.get(_owner_key(old), {}).pop(old.name, None)
            if not self._revisions.get(_owner_key(old)):
                self._revisions.pop(_owner_key(old), None)
        if new and new.owner and new.revision is not None:
            self._revisions.setdefault(_owner_key(new), {})[new.name] = new.revision
        if not old or not new or old.selector != new.selector:
            self._feed.note(Change.WORKLOAD)


def _owner_key(controller: Controller) -> str:
    return f"{controller.key.partition('/')[0]}/{controller.owner.name if controller.owner else ''}"
