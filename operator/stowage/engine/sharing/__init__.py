"""Sharing nodes with other schedulers, which know nothing of what we have decided until it is written.

- `rivals`: the pods that other schedulers have waiting.
- `giving_way`: before we bind a pod into room that a rival could take, we let the rival go first.
- `precedence`: we hold nodes for our pods that keep losing that way, or that outrank the rivals.
- `holds`: who wants which node held, and for how long. Preemption, gangs and consolidation use it too.
- `taints`: the writes that make the nodes' taints match.
"""
