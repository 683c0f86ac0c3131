"""Which deletions are first tried as dry runs, so that a plan is not carried out by half.

Two things can refuse one victim and not another: admission, and our rights in the victim's namespace. So a
dry run tells us nothing if both have just been shown not to. That spares the API server a fifth of its work
in a burst of preemptors, which is the only time that the driver looks at admission.
"""

import math
from collections.abc import Sequence

from stowage.engine.tasks import Tasks
from stowage.model.pod import Pod

EVIDENCE_LASTS = 1.0
"""In seconds. The API server itself takes as long to apply a new admission policy."""


class Rehearsals:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._last_went_through = False
        self._found_unguarded = -math.inf
        self._allowed_at: dict[str, float] = {}
        """When a deletion was last allowed in each namespace."""
        self._has_unseen_guard = False

    def needed(self, victims: Sequence[Pod]) -> list[Pod]:
        """The last victim is deleted first, so if its deletion is refused, only its mark must be undone."""
        in_doubt = victims[:-1] if self._last_went_through else victims
        return [victim for victim in in_doubt if not self._is_sure_to_be_allowed(victim)]

    def found_unguarded(self, at: float) -> None:
        """At that time no admission webhook or policy covered the deletion of pods."""
        self._found_unguarded = at

    def allowed(self, victim: Pod) -> None:
        self._last_went_through = True
        self._allowed_at = {name: at for name, at in self._allowed_at.items() if self._is_recent(at)}
        self._allowed_at[victim.namespace] = self._tasks.now

    def refused(self) -> None:
        """With no guard in sight, the cause is one that we cannot see, so we skip no more dry runs."""
        self._has_unseen_guard |= self._is_recent(self._found_unguarded)
        self._last_went_through = False

    def _is_sure_to_be_allowed(self, victim: Pod) -> bool:
        return (
            not self._has_unseen_guard
            and self._is_recent(self._found_unguarded)
            and self._is_recent(self._allowed_at.get(victim.namespace, -math.inf))
        )

    def _is_recent(self, time: float) -> bool:
        return self._tasks.now < time + EVIDENCE_LASTS
