"""Carries out the planner's moves, so that nodes are emptied and no service loses a Ready pod it could keep.

| Module | Job |
|---|---|
| `agenda` | Keeps a policy's plan fresh, and knows how long each node has been worth emptying |
| `dispatch` | Validates the nodes that are due and begins them, within the policy's limits |
| `active_drain` | Holds one node, and starts each of its moves |
| `active_move` | Makes one move, or undoes it |
| `under_way` | All the unfinished moves: which may start, and the room that is kept for them |
| `steering` | Brings each replacement to its planned node |
| `cooldowns` | The pods, workloads and nodes that are left alone for a while |
| `report` | The policy's status, and Events on nodes |
| `consolidation` | Puts these together |

All that outlives a leader is the hold's taint and the mark on a detached pod (`model/moves.py`).
"""
