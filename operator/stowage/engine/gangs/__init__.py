"""Gangs: sets of pods that are placed together or not at all.

| File | Job |
|---|---|
| `scheduler.py`, `members.py`, `waiting.py` | Take a gang's members from the queue, and remember the gang |
| `request.py` | Works out which members are to be placed, and how many of them together |
| `decision.py` | Runs the searches below in one transaction. It writes nothing, so `explain` uses it too |
| `room.py`, `domains.py`, `parts.py` | Estimate what each node holds, and order the topology domains to try |
| `trial.py`, `search.py`, `backtracking.py`, `alike.py` | Place the members on trial, by the filters |
| `shortfall.py`, `min_resources.py` | Say why a gang does not fit |
| `clearing.py`, `preemption.py` | Find where the gang would fit without some pods, and choose the victims |
| `starts.py`, `binding.py` | Commit a gang that fits, and prepare every member before any is bound |
| `refusals.py`, `waking.py` | Act for a gang that must wait, and say which changes may help it |
| `reservation/`, `kept_room.py` | Choose the one gang that has a reservation, and keep its room |
| `remarks.py` | Words a reservation for pods' conditions, from which `explain` reads it back |
| `status.py` | Writes the status of PodGroups |
"""

from stowage.engine.gangs.scheduler import GangScheduler

__all__ = ["GangScheduler"]
