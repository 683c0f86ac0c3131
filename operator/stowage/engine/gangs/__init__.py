"""Gangs: sets of pods that are placed together or not at all.

| File | Job |
|---|---|
| `scheduler.py` | Takes a gang's members from the queue, and acts on each decision |
| `request.py` | Works out which members are to be placed, and how many of them together |
| `decision.py` | Runs the searches below in one transaction. It writes nothing, so `explain` uses it too |
| `room.py`, `domains.py`, `parts.py` | Estimate what each node holds, and order the topology domains to try |
| `trial.py`, `search.py`, `backtracking.py` | Place the members on trial, by the ordinary filters |
| `shortfall.py`, `min_resources.py` | Say why a gang does not fit |
| `clearing.py`, `preemption.py`, `reservation.py` | Choose pods to evict, or jobs to wait for |
| `binding.py` | Prepares every member's volumes and devices before it binds any |
| `kept_room.py` | Keeps room for members that are not placed yet |
| `waking.py` | Says which changes may let a waiting gang fit |
| `status.py` | Writes the status of PodGroups |
"""

from stowage.engine.gangs.scheduler import GangScheduler

__all__ = ["GangScheduler"]
