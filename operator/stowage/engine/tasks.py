"""Runs tasks: hands their writes to the driver, and resumes them on a reply, a change or a deadline."""

import heapq
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import count

from stowage.engine.effects import Effect
from stowage.engine.faults import FaultBoundary, internal_error
from stowage.model.meta import Record
from stowage.model.writes import Reply, Write
from stowage.plugins.steps import Failed, Pause, Sleep, Task, Until, UntilCalled

_LONGEST_PAUSE = 0.1
"""Seconds for which a stream of ready pods may keep all paused tasks from a turn."""


class Job:
    """A task under way."""

    __slots__ = ("about", "failed", "task", "turn")

    def __init__(self, task: Task, about: Record | None, failed: Callable[[str], None] | None) -> None:
        self.task: Task | None = task
        self.about, self.failed = about, failed
        self.turn = 0
        """Counts its steps, so that the deadline of an earlier step is known to be void."""


class Tasks:
    def __init__(self, outbox: list[Effect], faults: FaultBoundary) -> None:
        self.now = 0.0
        self._outbox, self._faults = outbox, faults
        self._writing: dict[Write, Job] = {}
        self._watching: dict[Job, Callable[[], bool]] = {}
        self._deadlines: list[tuple[float, int, int, Job]] = []
        self._order = count()
        self._paused: deque[Job] = deque()
        self._paused_turn_due = 0.0

    def start(
        self, task: Task, about: Record | None = None, failed: Callable[[str], None] | None = None
    ) -> Job:
        """Run the task up to its first wait. `failed` is told why if it ends in an exception.

        `about` is the object to name if the task has a bug.
        """
        job = Job(task, about, failed)
        self._resume(job, None)
        return job

    def call_later(self, seconds: float, action: Callable[[], None]) -> None:
        def task() -> Task:
            yield Sleep(seconds)
            action()

        self.start(task())

    def cancel(self, job: Job) -> None:
        """A write that it has already asked for may still be made."""
        task, job.task = job.task, None
        job.failed = None
        self._watching.pop(job, None)
        if task:
            task.close()

    def answer(self, write: Write, reply: Reply) -> None:
        self._resume(self._writing.pop(write), reply)

    def poll(self, changed: bool) -> None:
        if changed:
            for job in list(self._watching):
                if self._came_true(job):
                    self._resume(job, True)
        while (deadline := self.next_deadline()) is not None and deadline <= self.now:
            job = heapq.heappop(self._deadlines)[-1]
            self._resume(job, self._came_true(job))

    def resume_paused(self, *, pods_are_ready: bool) -> None:
        """Give one paused task a turn, unless pods are to go first."""
        if self._paused and (not pods_are_ready or self.now >= self._paused_turn_due):
            self._resume(self._paused.popleft(), None)
            self._paused_turn_due = self.now + _LONGEST_PAUSE

    @property
    def paused(self) -> bool:
        return bool(self._paused)

    def next_deadline(self) -> float | None:
        while self._deadlines:
            deadline, _, turn, job = self._deadlines[0]
            if job.task and job.turn == turn:
                return deadline
            heapq.heappop(self._deadlines)
        return None

    @property
    def watching(self) -> bool:
        return bool(self._watching)

    def _came_true(self, job: Job) -> bool:
        try:
            return job in self._watching and self._watching[job]()
        except Exception as error:
            self._fail(job, error)
            return False

    def _resume(self, job: Job, answer: object) -> None:
        self._watching.pop(job, None)
        job.turn += 1
        try:
            while job.task:
                step, answer = job.task.send(answer), None
                self._faults.require_no_transaction()
                if isinstance(step, Pause):
                    if not self._paused:
                        self._paused_turn_due = self.now + _LONGEST_PAUSE
                    self._paused.append(job)
                    return
                if isinstance(step, Write):
                    self._writing[step] = job
                    self._outbox.append(step)
                    return
                if isinstance(step, Sleep):
                    self._wake(job, step.seconds)
                    return
                if isinstance(step, UntilCalled):
                    step.enlist(partial(self._wake, job, 0))
                    return
                if not isinstance(step, Until):
                    self._outbox.append(step)
                elif step.test():
                    answer = True
                else:
                    self._watching[job] = step.test
                    self._wake(job, step.timeout)
                    return
        except StopIteration:
            job.task = job.failed = None
        except Exception as error:
            self._fail(job, error)

    def _fail(self, job: Job, error: Exception) -> None:
        failed = job.failed
        self.cancel(job)
        if not isinstance(error, Failed):
            self._faults.report(job.about, error)
        if failed:
            failed(str(error) if isinstance(error, Failed) else internal_error(error))

    def _wake(self, job: Job, seconds: float) -> None:
        heapq.heappush(self._deadlines, (self.now + seconds, next(self._order), job.turn, job))
