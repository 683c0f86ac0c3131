"""The scheduler names that we serve, each with its profile."""

from stowage.model.names import CLUSTER_SCHEDULER
from stowage.model.policy import DEFAULT_NAME, DEFAULT_SPEC
from stowage.model.stored_policy import Policy
from stowage.plugins.profile import Profile
from stowage.state.cluster import Cluster


class Policies:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.stored: dict[str, Policy] = {}
        """Each as last seen. Every later decision uses it, or reports its `problem`."""
        self.profiles: dict[str, Profile] = {}
        self._load(DEFAULT_NAME)

    def serves(self, name: str) -> bool:
        return name in self.profiles or (name in self.stored and name != CLUSTER_SCHEDULER)

    def put(self, policy: Policy) -> bool:
        """Returns whether anything changed."""
        if self.stored.get(policy.key) == policy:
            return False
        self.stored[policy.key] = policy
        self._load(policy.key)
        return True

    def drop(self, name: str) -> bool:
        if self.stored.pop(name, None) is None:
            return False
        self._load(name)
        return True

    def _load(self, name: str) -> None:
        policy = self.stored.get(name)
        spec = policy.spec if policy else DEFAULT_SPEC if name == DEFAULT_NAME else None
        if spec is None or name == CLUSTER_SCHEDULER:
            self.profiles.pop(name, None)
            self._cluster.working_policies.discard(name)
            self._cluster.spreading_nominees.defaults.pop(name, None)
        else:
            self.profiles[name] = Profile(name, spec, self._cluster)
            self._cluster.working_policies.add(name)
            self._cluster.spreading_nominees.defaults[name] = self.profiles[name].hard_default_spreading
        self._cluster.feed.policies_changed.publish()
