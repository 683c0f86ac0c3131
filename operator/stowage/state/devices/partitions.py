"""Orders overlapping partitions of a device, such as MIG slices, so that each goes where it blocks least.

kube-scheduler takes the first partition that fits, and a small one may then sit where the only large one
would have gone. We try first the partition that leaves the most of the others allocatable.
"""

from collections.abc import Sequence
from functools import lru_cache

from stowage.state.devices.pools import Consumption, Pool, PoolDevice

_CounterSet = tuple[int, str]
_MOST_PARTITIONS = 128
"""Each partition of a counter set is compared with every other, so a larger set keeps its published order."""


def least_blocking_first(members: Sequence[PoolDevice]) -> list[int]:
    """The positions of the devices in the order to try them. Those that consume no counters stay in place."""
    order = list(range(len(members)))
    by_pool: dict[Pool, list[int]] = {}
    for position, member in enumerate(members):
        if member.counters:
            by_pool.setdefault(member.pool, []).append(position)
    for pool, positions in by_pool.items():
        blocked = _blocked_by_each(pool)
        ranks = {it: (_counter_set(members[it]), blocked.get(members[it].id.device, 0.0)) for it in positions}
        # One GPU's partitions stay together, so that a request for several does not break up several GPUs.
        best: dict[_CounterSet, tuple[float, int]] = {}
        for position, (counter_set, cost) in ranks.items():
            best[counter_set] = min((cost, position), best.get(counter_set, (cost, position)))
        ranked = sorted(positions, key=lambda it: (best[ranks[it][0]], ranks[it][1]))
        for position, replacement in zip(positions, ranked, strict=True):
            order[position] = replacement
    return order


def _counter_set(member: PoolDevice) -> _CounterSet:
    return member.counters[0][0][:2]


def _blocked_by_each(pool: Pool) -> dict[str, float]:
    """By name, for each unused partition: the size of the partitions that allocating it would rule out."""
    left = pool.left(less_earmarks=True)
    by_set: dict[_CounterSet, list[PoolDevice]] = {}
    for member in pool.devices.values():
        if member.counters and not pool.in_use(member):
            by_set.setdefault(_counter_set(member), []).append(member)
    blocked: dict[str, float] = {}
    for members in by_set.values():
        if len(members) <= _MOST_PARTITIONS:
            counters = {counter: None for member in members for counter, _ in member.counters}
            costs = _blocked(
                tuple(member.counters for member in members),
                tuple((counter, left[counter]) for counter in counters),
                tuple((counter, pool.limits[counter]) for counter in counters),
            )
            blocked |= zip((member.id.device for member in members), costs, strict=True)
    return blocked


@lru_cache(1024)
def _blocked(partitions: tuple[Consumption, ...], left: Consumption, limits: Consumption) -> list[float]:
    """For each partition, the total size of the others that fit now and would not fit beside it.

    A partition's size is the sum of its shares of the counters.
    """
    room, whole = dict(left), dict(limits)
    fitting = [
        (each, sum(need / whole[counter] for counter, need in each if need > 0))
        for each in partitions
        if all(need <= room[counter] for counter, need in each)
    ]
    costs = []
    for partition in partitions:
        after = room | {counter: room[counter] - need for counter, need in partition}
        lost = (
            size
            for other, size in fitting
            if other is not partition and any(need > after[counter] for counter, need in other)
        )
        costs.append(round(sum(lost), 9))
    return costs
