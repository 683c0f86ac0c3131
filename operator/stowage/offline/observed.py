"""What a live cluster says about why pods wait, beyond the objects that a scheduler reads."""

from contextlib import suppress

from stowage.kube.reader import ApiError, Reader
from stowage.model.meta import Identity, Kind, Object, Record
from stowage.offline.doctor.lease import leadership
from stowage.offline.inventory import Observed


class _Event(Object, frozen=True):
    involved_object: Identity = Identity()
    message: str = ""
    last_timestamp: str | None = None


class _Failure(Record, frozen=True):
    """Its key is the UID of the workload whose controller could not create a pod."""

    time: str
    message: str


def _read(wire: _Event) -> _Failure:
    return _Failure(wire.involved_object.uid, wire.last_timestamp or "", wire.message)


_FAILURES = Kind("Event", "v1", "events", True, _Event, _read, field_selector="reason=FailedCreate")


def observe(reader: Reader) -> Observed:
    """What the user may not read is done without."""
    no_leader, failures = "", {}
    with suppress(ApiError):
        has_leader, summary = leadership(reader)
        no_leader = "" if has_leader else summary
    with suppress(ApiError):
        events = sorted(map(_FAILURES.decode, reader.list(_FAILURES)), key=lambda event: event.time)
        failures = {event.key: event.message for event in events}
    return Observed(no_leader, failures)
