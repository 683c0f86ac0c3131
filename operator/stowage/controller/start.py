"""Runs the operator: the head start, and beside it the import of all the rest."""

import asyncio
from importlib import import_module

from stowage.controller.head_start import HeadStart, Options
from stowage.controller.imports import quick_imports


async def start(options: Options) -> None:
    head_start = HeadStart(options)
    async with head_start.client:
        await head_start.begin()
        holding = asyncio.create_task(head_start.hold_lease())
        with quick_imports():
            await asyncio.to_thread(import_module, "stowage.controller.replica")
        holding.cancel()
        from stowage.controller.replica import Replica

        await Replica(head_start).run()
