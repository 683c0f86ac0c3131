"""Has a placed pod's claims bound, and waits for that before the pod is."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from stowage.model.pod import Pod
from stowage.model.storage.claims import PersistentVolumeClaim
from stowage.model.storage.volumes import PersistentVolume
from stowage.plugins.steps import WATCH_TIMEOUT, Failed, Note, Observation, Task, Until, send
from stowage.plugins.volumes.bindings import Binding, Provisioning, StaticBinding
from stowage.state.cluster import Cluster

METRIC = "stowage_volume_binding_attempts_total"
_ATTEMPTS = 5
_SLOW = 10.0
"""Seconds of waiting for a volume after which the pod gets an Event."""


class _Outcome(NamedTuple):
    result: Literal["bound", "timeout", "refused", "error"]
    message: str = ""


_BOUND = _Outcome("bound")


class VolumeAssumption:
    def __init__(
        self,
        cluster: Cluster,
        pod: Pod,
        row: int,
        volumes: Iterable[tuple[PersistentVolumeClaim, PersistentVolume | None]],
        timeout: float,
    ) -> None:
        self._pod = pod
        self._storage, self._catalog = cluster.storage, cluster.storage.catalog
        self._row, self._slot, self._timeout = row, cluster.nodes.slots[row], timeout
        self._bindings: list[Binding] = [
            StaticBinding(self._catalog, claim, volume)
            if volume
            else Provisioning(self._catalog, claim, self._slot.name)
            for claim, volume in volumes
        ]
        self._outcome: _Outcome | None = None
        self._checked = False
        """Thousands of pods may be waiting, so each looks again only when its own claims change."""

    def assume(self) -> None:
        for binding in self._bindings:
            binding.assume()
            self._catalog.watch(binding.claim.key, self._uncheck)

    def charge(self, pod: Pod) -> Pod:
        return pod

    def pre_bind(self) -> Task:
        for binding in self._bindings:
            if not self._outcome:
                yield from self._write(binding)
        if not self._outcome:
            yield from self._wait()
        outcome = self._outcome or self._timed_out()
        yield Observation(METRIC, labels=(outcome.result,))
        if outcome is not _BOUND:
            raise Failed(f"binding volumes: {outcome.message}")

    def release(self) -> None:
        for binding in self._bindings:
            self._catalog.unwatch(binding.claim.key, self._uncheck)
            binding.release()

    def unreserve(self) -> Task:
        """What was written stays, as a controller may act on it. It is assumed until the watch shows it."""
        yield Until(lambda: not any(binding.lagging() for binding in self._bindings), WATCH_TIMEOUT)
        self.release()

    def _wait(self) -> Task:
        """A provisioner that is down says nothing, so after a while an Event says what the pod waits for."""
        if (yield Until(self._settled, min(_SLOW, self._timeout))) or self._timeout <= _SLOW:
            return
        message = (
            f"Waiting for PVC {self._unbound()} to be bound for node {self._slot.name}. Check that its"
            f" provisioner is running. The pod is scheduled again after {self._timeout:g} s."
        )
        yield Note(self._pod, self._pod.scheduler_name, "Warning", "WaitingForVolumes", "Binding", message)
        yield Until(self._settled, self._timeout - _SLOW)

    def _write(self, binding: Binding) -> Task:
        """Write, and again if the object turns out to have changed in a way that does not matter."""
        for _ in range(_ATTEMPTS):
            write = binding.write()
            if write is None:
                self._outcome = self._failure(binding)
                return
            binding.written = binding.target()
            reply = yield from send(write)
            if reply.ok:
                return
            if not reply.stale or not (yield Until(lambda: not binding.lagging(), WATCH_TIMEOUT)):
                break
        if not reply.unknown:
            binding.written = None
        self._outcome = _Outcome("error", f'writing for PVC "{binding.claim.name}": {reply.message}')

    def _uncheck(self) -> None:
        self._checked = False

    def _settled(self) -> bool:
        if self._slot.node is None:
            self._outcome = _Outcome("error", f"node {self._slot.name} was deleted")
        elif not self._checked:
            self._checked = True
            self._outcome = next(filter(None, map(self._failure, self._bindings)), None)
            if not self._outcome and all(map(self._volume, self._bindings)):
                self._outcome = _BOUND
        return self._outcome is not None

    def _volume(self, binding: Binding) -> PersistentVolume | None:
        """The claim's volume, once the watches show both that it is bound and what to."""
        claim = self._catalog.claims.get(binding.claim.key)
        return self._catalog.volumes.get(claim.volume) if claim and claim.bound else None

    def _failure(self, binding: Binding) -> _Outcome | None:
        claim = self._catalog.claims.get(binding.claim.key)
        if claim is None or claim.uid != binding.claim.uid or claim.deleting:
            return _Outcome("error", f'persistentvolumeclaim "{binding.claim.name}" was deleted')
        if volume := self._volume(binding):
            if self._storage.can_mount(volume)[self._row]:
                return None
            return _Outcome(
                "error", f'pv "{volume.key}" node affinity doesn\'t match node "{self._slot.name}"'
            )
        if not binding.lagging() and (why := binding.broken()):
            return _Outcome("refused", why)
        return None

    def _unbound(self) -> str:
        return ", ".join(f'"{each.claim.name}"' for each in self._bindings if not self._volume(each))

    def _timed_out(self) -> _Outcome:
        names = self._unbound()
        return _Outcome("timeout", f"timed out after {self._timeout} s waiting for PVC {names} to be bound")
