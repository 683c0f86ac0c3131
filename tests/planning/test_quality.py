"""Plans for whole mixed clusters: each is checked move by move, and must come near the floor."""

import os
from random import Random

import pytest

from benchmarks import clusters, fleets, large_fleet, saving
from stowage.engine.planning.validation import validate
from testbed import node
from tests.core.rig import Rig
from tests.offline.manifests import ZONE
from tests.planning.builders import HOSTNAME, plan_of, required, service, spread
from tests.planning.checker import check


@pytest.mark.parametrize("name", clusters.NAMES)
def test_the_mixed_clusters(plan, name):
    objects = clusters.load(name)
    after = check(objects, plan.json([{"kind": "List", "items": objects}]))
    assert saving.share(objects, after) >= 0.9


@pytest.mark.parametrize(
    ("fleet", "seed", "least"), [("shapes", 100, 0.85), ("charts", 101, 0.9), ("pools", 102, 0.9)]
)
def test_other_fleets(plan, fleet, seed, least):
    """In `shapes`, pods strand room on nodes that stay, and no plan moves a pod off a node that stays."""
    objects = fleets.generate(fleet, seed)
    after = check(objects, plan.json([{"kind": "List", "items": objects}]))
    assert saving.share(objects, after) >= least


def test_a_fleet_with_volumes_jobs_and_budgets(plan):
    objects = list(large_fleet.generate(nodes=60, pods=600, seed=1))
    result = plan.json([{"kind": "List", "items": objects}])
    check(objects, result)
    assert result["evictedFirst"]
    assert not any(move["pod"].startswith("default/job-") for move in result["moves"])


def tangled(seed):
    """A few uneven zones, and services that start wherever they happen to, with every kind of hard rule."""
    lots = Random(seed)
    free = {f"n{index}": lots.choice([4, 8, 16]) for index in range(lots.randint(4, 12))}
    objects = [
        node(name, cpu, f"{4 * cpu}Gi", labels={ZONE: lots.choice("aabcd")}) for name, cpu in free.items()
    ]
    for name in (f"s{index}" for index in range(lots.randint(2, 8))):
        rule = lots.choice(
            [
                {},
                spread(name),
                spread(name, 2),
                *(required("podAntiAffinity", name, it) for it in (HOSTNAME, ZONE)),
            ]
        )
        homes = []
        for home in lots.choices(list(free), k=lots.choice([1, 2, 3, 5, 7])):
            if free[home]:
                free[home] -= 1
                homes.append(home)
        objects += service(name, homes, kind=lots.choice(["Deployment", "StatefulSet"]), **rule)
    return objects


@pytest.mark.parametrize("seed", range(int(os.environ.get("STOWAGE_PLAN_SEEDS", 25))))
def test_every_plan_passes_the_checker_and_its_own_validation(plan, seed):
    objects = tangled(seed)
    check(objects, plan.json([{"kind": "List", "items": objects}]))
    rig = Rig(*objects)
    assert validate(rig.engine.cluster, rig.engine.policies.profiles, plan_of(rig).moves) is None
