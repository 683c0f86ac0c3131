"""The nominated pods that have hard spreading constraints, grouped so that equal ones are weighed once."""

from collections.abc import Hashable

from stowage.model.pod import Pod
from stowage.model.topology import Spread
from stowage.state.feed import Feed
from stowage.state.nominations import Nominations


class SpreadingNominees:
    def __init__(self, nominations: Nominations, feed: Feed) -> None:
        self._nominations = nominations
        self.defaults: dict[str, tuple[Spread, ...]] = {}
        """By scheduler name, the hard constraints that its policy gives a pod which states none."""
        self.groups: dict[Hashable, dict[str, int]] = {}
        """For pods of equal priority and constraints, the row that each is nominated to, by the pod's key."""
        self._group_of: dict[str, Hashable] = {}
        feed.promise_counted.follow(self._count)
        feed.policies_changed.follow(self._count_again)

    def _count(self, row: int, pod: Pod, sign: int) -> None:
        if sign < 0:
            if (key := self._group_of.pop(pod.key, None)) is not None:
                del self.groups[key][pod.key]
                if not self.groups[key]:
                    del self.groups[key]
        elif pod.key in self._nominations.by_pod and (key := self._group_key(pod)):
            self._group_of[pod.key] = key
            self.groups.setdefault(key, {})[pod.key] = row

    def _count_again(self) -> None:
        self.groups.clear()
        self._group_of.clear()
        for nomination in self._nominations.by_pod.values():
            self._count(nomination.row, nomination.pod, 1)

    def _group_key(self, pod: Pod) -> Hashable | None:
        selectors: Hashable = tuple(
            each.selector_for(pod.labels) for each in pod.rules.spreading if each.hard
        )
        if not pod.rules.spreading and self.defaults.get(pod.scheduler_name):
            selectors = pod.controller, pod.labels  # These find its controller's and its Services' selectors.
        if not selectors or not self._nominations.is_our_preemptor(pod):
            return None
        return pod.scheduler_name, pod.namespace, pod.priority, pod.rules, selectors
