"""During a burst of preemptors, finds out whether admission could refuse a victim's deletion.

Bursts are rare and short, so this lists while one lasts, and keeps no watch.
"""

import asyncio
import time
from contextlib import aclosing

import msgspec

from stowage.engine.preemption import Preemption
from stowage.engine.preemption.rehearsals import EVIDENCE_LASTS
from stowage.kube.answers import Right
from stowage.kube.client import Client
from stowage.kube.listing import Listing
from stowage.model import admission
from stowage.model.meta import Kind, Wire

_PAUSE = EVIDENCE_LASTS / 2
_PAUSE_IF_GUARDED = 60.0


class _Version(Wire, frozen=True):
    git_version: str


async def check_admission_in_bursts(client: Client, preemption: Preemption) -> None:
    """Runs for ever."""
    while True:
        await asyncio.sleep(_PAUSE)
        if preemption.has_backlog:
            began, is_guarded = time.monotonic(), await _may_be_guarded(client)
            preemption.rehearsals.looked_at_admission(began, is_guarded=is_guarded)
            if is_guarded:
                await asyncio.sleep(_PAUSE_IF_GUARDED)


async def _may_be_guarded(client: Client) -> bool:
    """True also if we cannot tell."""
    looks = _may_hide_admission(client), *(_guards_pods(client, kind) for kind in admission.KINDS)
    return any(found is not False for found in await asyncio.gather(*looks, return_exceptions=True))


async def _may_hide_admission(client: Client) -> bool:
    body = await client.get(Right("get", "version"), "/version", {})
    return can_load_admission_from_files(msgspec.json.decode(body, type=_Version).git_version)


def can_load_admission_from_files(version: str) -> bool:
    """No list shows those webhooks and policies. See `ManifestBasedAdmissionControlConfig`."""
    major, minor, *_ = version.removeprefix("v").split(".")
    return (int(major), int(minor)) >= (1, 36)


async def _guards_pods(client: Client, kind: Kind[admission.Admission]) -> bool:
    async with aclosing(Listing(client, kind).pages()) as pages:
        return any([kind.decode(item).guards_pods async for page in pages for item in page.items or ()])
