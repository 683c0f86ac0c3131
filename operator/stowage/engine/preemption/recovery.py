"""What follows an eviction that could not be made.

If Stowage lacks the right to delete pods in the victim's namespace, every preemptor with a victim there waits
until it has the right. After any other refusal the victim is spared for a while, and its preemptor rests and
then looks for other victims.
"""

from collections.abc import Callable, Iterable

from stowage.engine.preemption import requests
from stowage.engine.preemption.eviction import Refused
from stowage.engine.preemption.preemptor import Preemptor
from stowage.engine.preemption.victims import Victims
from stowage.engine.queue import Queue
from stowage.model.pod import Pod
from stowage.plugins.steps import Observation, Sleep, Task, send

_ROLE = "stowage-preemption"
_RIGHT_RECHECK = 10.0
_MAX_REST = 60.0
_SPARED_FOR = 300.0
_MAX_CAUSE = 300
"""Characters of an admission webhook's message that are quoted on the pod."""


def failure(reason: str) -> Observation:
    return Observation("stowage_preemption_failures_total", 1, (reason,))


class Recovery:
    def __init__(self, victims: Victims, queue: Queue, wake: Callable[[Iterable[str]], None]) -> None:
        self._victims, self._queue, self._wake = victims, queue, wake
        self._forbidden: dict[str, set[str]] = {}
        """The namespaces in which we may not delete pods, each with the preemptors that this holds up."""

    def missing_right(self, pod: Pod, victims: Iterable[Pod]) -> str:
        """Why we may not delete these victims, if so. The pod is then woken once we may."""
        for namespace in (victim.namespace for victim in victims):
            if namespace in self._forbidden:
                self._forbidden[namespace].add(pod.key)
                return f"Stowage may not delete pods in namespace {namespace}: it lacks the role {_ROLE}."
        return ""

    def recover(self, pod: Pod, preemptor: Preemptor, refused: Refused) -> Task:
        victim, reply = refused.victim, refused.reply
        if requests.lacks_right(reply):
            yield failure("forbidden")
            yield from self._await_right(victim)
            return
        yield failure("refused")
        cause = reply.message[:_MAX_CAUSE].rstrip(".") or "no answer"
        preemptor.refusal, preemptor.resting = f"Pod {victim.key} could not be evicted: {cause}.", True
        preemptor.refusals += 1
        self._victims.spare(victim)
        yield Sleep(min(2.0 ** min(preemptor.refusals, 10), _MAX_REST))
        preemptor.resting = False
        self._wake([pod.key])
        yield Sleep(_SPARED_FOR)
        self._victims.forget(victim)

    def _await_right(self, victim: Pod) -> Task:
        """One task a namespace asks now and then whether the right has been granted, while pods need it."""
        if victim.namespace in self._forbidden:
            return
        held = self._forbidden[victim.namespace] = set()
        while True:
            yield Sleep(_RIGHT_RECHECK)
            held &= self._queue.entries.keys()
            if not held or not requests.lacks_right((yield from send(requests.delete(victim, dry_run=True)))):
                break
        self._wake(self._forbidden.pop(victim.namespace))
