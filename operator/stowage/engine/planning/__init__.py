"""Which pods to move so that whole nodes can be given back. `stowage plan` and consolidation both use it.

`planner` runs these steps, whose names are Karpenter's where it has them (pkg/controllers/disruption):

1. `snapshot` copies the cluster, and `commitments` adds the room that is already spoken for.
2. `survey` sorts the nodes in use into `candidates` and blocked nodes, by the rules of `movability`.
3. `nodes_to_keep` guesses a cheap set of nodes that has room for the `total_demand` of their pods.
4. `attempt` tries to empty each other candidate into that set. `simulation` judges one move, with the filters
   and with `restrictions`, and `targets` chooses among the nodes that pass.

`validation` checks moves again just before they are carried out. `pausing` keeps each step short.
"""
