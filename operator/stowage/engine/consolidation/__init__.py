"""Carries out the planner's moves, so that whole nodes are emptied while every service stays whole.

`agenda` keeps each policy's plan fresh, and knows how long each node has been worth emptying. `dispatch`
begins the nodes that are due, within the policy's limits. `drain` holds one node and starts its moves in
turn, and `relocation` makes or undoes one move. `steering` brings each replacement to its planned node.
`report` says where all this stands, and `consolidation` puts the parts together.

All that outlives a leader is the hold's taint and the mark on a detached pod (`model/moves.py`).
"""
