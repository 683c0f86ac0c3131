"""Making room for a pod by evicting pods of lower priority: kube-scheduler's DefaultPreemption.

| File | Job |
|---|---|
| `evaluator.py` | Decides whether the pod may preempt, and where. It changes nothing |
| `search.py` | Chooses the victims and the node, by asking the ordinary filters |
| `lineup.py`, `removal.py` | Each node's pods in order of eviction, and the overlay that takes them off |
| `gang_victims.py` | Which other members go with a victim that belongs to a gang, and what that costs |
| `preemption.py` | Acts on the evaluation: nominates the pod and starts the evictions |
| `holding.py` | Holds the node against other schedulers |
| `slots.py` | Limits how many preemptors evict at a time |
| `staleness.py` | Says whether a plan still stands after it has waited |
| `recovery.py` | Spares a victim that could not be evicted, and waits for a missing right |
| `rehearsals.py` | Says which deletions must first be tried as dry runs |
| `eviction.py`, `requests.py` | Marks and deletes the victims |
| `victims.py`, `preemptor.py` | What we remember of victims and of preemptors that the watch does not show |
"""

from stowage.engine.preemption.evaluator import Evaluation
from stowage.engine.preemption.preemption import Preemption
from stowage.engine.preemption.search import EvictionPlan

__all__ = ["Evaluation", "EvictionPlan", "Preemption"]
