"""Finds the causes that apply to one subject, the one to cure first at the front."""

from collections.abc import Iterator

from stowage.engine.cycle import Verdict
from stowage.engine.diagnosis import Diagnosis
from stowage.engine.engine import Engine
from stowage.model.pod import Pod
from stowage.offline.explaining.causes import kept_room, neighbours, serving, volumes
from stowage.offline.explaining.causes.cause import Cause
from stowage.offline.explaining.subjects import Subject
from stowage.offline.inventory import Inventory, is_pending
from stowage.offline.policy_choice import PolicySet
from stowage.plugins.inter_pod_affinity import ALONE, CROWDED, UNWELCOME
from stowage.plugins.node_hold import BEING_EMPTIED
from stowage.plugins.pod_topology_spread import SKEWED, UNLABELLED
from stowage.plugins.volumes.volume_binding import AFFINITY_CONFLICT
from stowage.plugins.volumes.volume_zone import OTHER_ZONE


class CauseFinder:
    def __init__(self, inventory: Inventory, policies: PolicySet, engine: Engine) -> None:
        self._inventory, self._engine, self._cluster = inventory, engine, engine.cluster
        self._policy_names = {*policies.specs, *inventory.policies}

    def hold_ups(self, subject: Subject, node: str | None) -> list[Cause]:
        """What keeps the pod from a node whether or not it fits one. `node` is where it would go."""
        inventory, pod = self._inventory, subject.pod.record
        if not is_pending(pod):
            return []
        causes = []
        if subject.creation_failure:
            message = f"Its controller cannot create the pod: {subject.creation_failure}"
            causes.append(Cause("ControllerFailure", message))
        if subject.is_from_server:
            causes += serving.not_served(inventory, pod, self._policy_names)
        causes += serving.gated(pod)
        causes += volumes.awaited_claims(inventory, self._cluster, pod)
        if node and subject.pod.served and not causes:
            if self._engine.policies.serves(pod.scheduler_name):
                causes += kept_room.giving_way(self._engine, pod, node)
            else:
                causes += kept_room.held_against_others(self._cluster, pod, node)
            causes += list(kept_room.kept_for_gang(pod)) or serving.last_verdict(pod)
        return causes

    def obstacles(self, verdict: Verdict, diagnosis: Diagnosis) -> Iterator[Cause]:
        """The objects behind the reasons for which nodes were refused."""
        cluster, profile = self._cluster, verdict.profile
        pod: Pod = verdict.pod
        if diagnosis.whole_pod:
            return
        refused = {refusal.reason: refusal.rows for _, refusal in diagnosis.blame}
        yield from kept_room.promised_to_others(cluster, profile, pod)
        if BEING_EMPTIED in refused:
            yield from kept_room.being_emptied(cluster, refused[BEING_EMPTIED])
        if AFFINITY_CONFLICT in refused or OTHER_ZONE in refused:
            yield from volumes.volume_topology(cluster, pod)
        if SKEWED in refused or UNLABELLED in refused:
            yield from neighbours.spreading(cluster, profile, pod)
        if ALONE in refused:
            yield from neighbours.own_affinity(cluster, pod)
        if CROWDED in refused:
            yield from neighbours.own_anti_affinity(cluster, pod)
        if UNWELCOME in refused:
            yield from neighbours.others_anti_affinity(cluster, pod)
