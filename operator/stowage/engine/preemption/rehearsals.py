"""Which deletions are first tried as dry runs, so that a plan is not carried out by half.

Two things can refuse one victim and not another: admission, and our rights in the victim's namespace. So a
dry run is skipped if both have just been shown not to. That spares the API server two requests in nine during
a burst of preemptors, which is the only time that `controller/admission_check.py` looks at admission.
"""

import math
from collections.abc import Sequence

from stowage.engine.preemption import requests
from stowage.engine.tasks import Tasks
from stowage.model.pod import Pod
from stowage.model.writes import Reply

EVIDENCE_LASTS = 1.0
"""In seconds, and so how long a new webhook, policy or loss of a right can go unnoticed."""


class Rehearsals:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._last_went_through = False
        self._found_unguarded = -math.inf
        self._allowed_at: dict[str, float] = {}
        """When a deletion was last allowed in each namespace."""
        self._has_been_denied = False
        """Something has protected a pod from us. It may be something that no list shows, such as a proxy."""

    def in_doubt(self, victims: Sequence[Pod]) -> list[Pod]:
        """The last victim is deleted first, so if its deletion is refused, only its mark must be undone."""
        return list(victims[:-1] if self._last_went_through else victims)

    def is_sure_to_be_allowed(self, victim: Pod) -> bool:
        return (
            not self._has_been_denied
            and self._is_recent(self._found_unguarded)
            and self._is_recent(self._allowed_at.get(victim.namespace, -math.inf))
        )

    def looked_at_admission(self, at: float, *, is_guarded: bool) -> None:
        self._found_unguarded = -math.inf if is_guarded else at

    def deletion_answered(self, victim: Pod, reply: Reply) -> None:
        """A dry run counts too."""
        self._allowed_at = {name: at for name, at in self._allowed_at.items() if self._is_recent(at)}
        if reply.ok:
            self._allowed_at[victim.namespace] = self._tasks.now
        elif not requests.is_gone(reply):
            self._allowed_at.pop(victim.namespace, None)
            self._has_been_denied |= not (reply.transient or requests.lacks_right(reply))

    def plan_ended(self, *, went_through: bool) -> None:
        self._last_went_through = went_through

    def _is_recent(self, time: float) -> bool:
        return self._tasks.now < time + EVIDENCE_LASTS
