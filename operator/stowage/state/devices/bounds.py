"""Quick proofs that some devices cannot meet some requests, which spare the search from trying every way."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from stowage.model.devices.claim_spec import MAX_DEVICES
from stowage.state.devices.requests import Candidate, RequestSet


def narrow_by_constraints(
    requests: RequestSet, candidates: Sequence[Candidate], selected: dict[int, list[int]]
) -> bool:
    """Drop from each option's `selected` candidates those whose attribute too few others share.

    Returns false if a constraint cannot be met, as when four slices of one GPU are asked for and no GPU has
    more than three free.
    """
    for constraint, counts in enumerate(requests.always_bound):
        if not counts:
            continue
        tallies = {option: _tally(candidates, selected[option], constraint) for option in counts}
        if requests.constraints[constraint].distinct_attribute:
            if len(set[Hashable]().union(*tallies.values())) < counts.total():
                return False
            continue
        enough = set.intersection(
            *(
                {value for value, n in tallies[option].items() if n >= count}
                for option, count in counts.items()
            )
        )
        if not enough:
            return False
        for option in counts:
            selected[option] = [it for it in selected[option] if enough & candidates[it].values[constraint]]
    return True


def _tally(candidates: Sequence[Candidate], positions: list[int], constraint: int) -> Counter[Hashable]:
    """How many times each value of the constraint's attribute can be had."""
    chosen = [candidates[position] for position in positions]
    tally = Counter([value for each in chosen for value in each.values[constraint]])
    for each in chosen:
        if each.shareable:
            tally.update(dict.fromkeys(each.values[constraint], MAX_DEVICES))
    return tally


def can_be_shared_out(demands: Iterable[tuple[int, Sequence[int]]]) -> bool:
    """Whether each demand can have that many of its devices, with no device given twice.

    This is bipartite matching: a demand that finds its devices given away has one of their owners look for
    another.
    """
    owners: dict[int, Sequence[int]] = {}

    def take_one(devices: Sequence[int], seen: set[int]) -> bool:
        for device in devices:
            if device not in owners:
                owners[device] = devices
                return True
        for device in devices:
            if device not in seen and owners[device] is not devices:
                seen.add(device)
                if take_one(owners[device], seen):
                    owners[device] = devices
                    return True
        return False

    return all(take_one(devices, set()) for count, devices in demands for _ in range(count))
