"""Which pods to move so that whole nodes can be given back. `stowage plan` and consolidation both use it.

The steps have the names of Karpenter's (pkg/controllers/disruption). `movability` says which pods may move,
and how. `candidates` chooses the nodes to keep, and orders the rest. `simulation` tries to empty one node.
`planner` puts these together, and `validation` checks moves again just before they are carried out.
"""
