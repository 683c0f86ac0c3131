"""Stuck pods cannot flood the API server with Events, and no Event is lost uncounted."""

from collections import Counter
from random import Random
from types import SimpleNamespace

import pytest

from stowage.controller import event_queue
from stowage.controller.event_queue import BURST, CAPACITY, PATIENCE, SPACING, EventQueue
from stowage.controller.events import NOTE_BYTES, cut
from stowage.plugins.steps import Note


def note(uid, message="no room"):
    return Note(SimpleNamespace(uid=uid), "stowage", "Warning", "FailedScheduling", "Scheduling", message)


@pytest.fixture
def drops():
    return Counter()


@pytest.fixture
def queue(drops):
    return EventQueue(lambda reason: drops.update([reason]))


def sent(queue):
    return [queue.pop() for _ in range(len(queue))]


def test_repeats_are_one_series_that_is_written_now_and_then(queue):
    counts = []
    for now in range(0, int(SPACING) + 20, 10):
        queue.add_recurring(note("a"), now)
        counts += [event.count for event in sent(queue)]
    assert counts == [1, 2, SPACING / 10 + 2]


def test_an_unsent_event_takes_the_latest_message(queue):
    queue.add_recurring(note("a", "old"), 0)
    queue.add_recurring(note("a", "new"), 1)
    assert [event.note.message for event in sent(queue)] == ["new"]


@pytest.mark.parametrize("seed", range(5))
def test_a_pod_has_few_events_however_its_message_changes(queue, drops, seed):
    random, writes, hour = Random(seed), Counter(), 3600
    for now in range(hour):
        queue.add_recurring(note(random.randrange(3), f"{random.randrange(4)} nodes"), now)
        writes.update(event.note.about.uid for event in sent(queue))
    assert hour / SPACING <= min(writes.values()) <= max(writes.values()) <= 2 * (BURST + hour / SPACING)
    assert drops.keys() == {"repeated"}


def test_events_age_into_service_and_overflow_is_counted(queue, drops):
    queue.add(note("first"), 100)
    assert not queue.overdue(100 + PATIENCE - 1)
    assert queue.overdue(100 + PATIENCE)
    for number in range(CAPACITY + 6):
        queue.add(note(number), 100)
    assert queue.overdue(100)
    assert (len(queue), drops) == (CAPACITY, {"queue_full": 7})
    assert CAPACITY >= 20_000


def test_pods_that_are_long_gone_are_forgotten(queue):
    for now in range(5000):
        queue.add_recurring(note(now), now)
    assert len(queue._histories) <= event_queue._MEMORY + 1


@pytest.mark.parametrize("text", ["a" * 1025, "é" * 600, "a" + "€" * 500])
def test_a_long_note_is_cut_between_characters(text):
    assert NOTE_BYTES - 3 < len(cut(text).encode()) <= NOTE_BYTES
    assert text.startswith(cut(text).removesuffix(" ..."))
    assert cut(text[:100]) == text[:100]
