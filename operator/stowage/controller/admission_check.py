"""During a burst of preemptors, finds out whether admission could refuse a victim's deletion.

Bursts are rare and short, so this lists while one lasts, and keeps no watch.
"""

import asyncio
import time
from contextlib import aclosing

from stowage.engine.preemption import Preemption
from stowage.engine.preemption.rehearsals import EVIDENCE_LASTS
from stowage.kube.answers import ApiError
from stowage.kube.client import Client
from stowage.kube.listing import Listing
from stowage.model import admission
from stowage.model.meta import BadObject, Kind

_PAUSE = EVIDENCE_LASTS / 2
_PAUSE_IF_GUARDED = 60.0


async def check_admission_in_bursts(client: Client, preemption: Preemption) -> None:
    """Runs for ever."""
    while True:
        await asyncio.sleep(_PAUSE)
        if preemption.has_backlog:
            began = time.monotonic()
            if any(await asyncio.gather(*(_may_guard_pods(client, kind) for kind in admission.KINDS))):
                await asyncio.sleep(_PAUSE_IF_GUARDED)
            else:
                preemption.rehearsals.found_unguarded(began)


async def _may_guard_pods(client: Client, kind: Kind[admission.Admission]) -> bool:
    try:
        async with aclosing(Listing(client, kind).pages()) as pages:
            return any([kind.decode(item).guards_pods async for page in pages for item in page.items or ()])
    except (ApiError, BadObject):
        return True
