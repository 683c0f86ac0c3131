"""Tests for the optional rights to move pods, so that no node is held for moves that we may not make."""

import math

from stowage.engine.consolidation import requests
from stowage.engine.tasks import Tasks
from stowage.model.pod import Pod
from stowage.plugins.steps import Steps, send

_LONGEST_RETRY_PAUSE = 60


class Rights:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._are_confirmed = False
        self._refusals = 0
        """In a row. Each adds a second to the pause before the next test."""
        self._next_test = -math.inf

    @property
    def are_missing(self) -> bool:
        return self._refusals > 0

    def refused(self) -> None:
        self._are_confirmed = False
        self._refusals += 1
        self._next_test = self._tasks.now + min(self._refusals, _LONGEST_RETRY_PAUSE)

    def confirm(self, pod: Pod) -> Steps[bool]:
        """Unless we are known to have the rights, test them with a dry run of this pod's eviction."""
        if not self._are_confirmed and self._tasks.now >= self._next_test:
            reply = yield from send(requests.evict(pod, dry_run=True))
            if reply.forbidden:
                self.refused()
            else:
                self._are_confirmed, self._refusals = True, 0
        return self._are_confirmed
