"""Counts that are shared between selectors agree with trying each selector on each pod."""

from collections import Counter
from random import Random

import pytest

from e2e.differential.generate import HOST, REQUIRED
from stowage.state import carried_terms
from stowage.state.census import Match
from testbed import node, pod
from tests.core.rig import Rig

KEYS, VALUES = "abc", "xyz"


def term(rng):
    def expression():
        operator = rng.choice(["In", "NotIn", "NotIn", "Exists", "DoesNotExist"])
        values = rng.sample(VALUES, rng.randint(1, 2)) if operator.endswith("In") else []
        return {"key": rng.choice(KEYS), "operator": operator, "values": values}

    scope = rng.choice([{}, {"namespaceSelector": {}}, {"namespaces": ["default", "other"]}])
    selector = {"matchExpressions": [expression() for _ in range(rng.randint(0, 3))]}
    return {"labelSelector": selector, "topologyKey": HOST, **scope}


@pytest.mark.parametrize("seed", range(8))
def test_shared_counts_equal_plain_ones(seed, monkeypatch):
    monkeypatch.setattr(carried_terms, "_MANY", 2)
    rng, rig = Random(seed), Rig(*map(node, "mno"))
    cluster, terms = rig.engine.cluster, [term(rng) for _ in range(12)]
    matches, rows = cluster.namespaces.matches, cluster.nodes.rows
    for _ in range(60):
        made = pod(
            f"p{rng.randrange(12)}",
            namespace=rng.choice(["default", "other"]),
            labels={key: rng.choice(VALUES) for key in rng.sample(KEYS, rng.randint(0, 3))},
            nodeName=rng.choice("mno"),
            affinity={"podAntiAffinity": {REQUIRED: rng.choices(terms, k=rng.randint(1, 3))}},
        )
        rig.put(made)
        placed = list(cluster.pods.placed.values())
        asker = rng.choice(placed)

        queries = tuple(each.query for each in asker.rules.anti_affinity)
        selected = (it for it in placed if all(matches(query, it.namespace, it.labels) for query in queries))
        counted = cluster.pods.census.count(Match(queries, with_terminating=True))
        assert {row: counted[row] for row in counted} == Counter(rows[it.node_name] for it in selected)

        repelling = Counter(
            rows[it.node_name]
            for it in placed
            for each in it.rules.anti_affinity
            if matches(each.query, asker.namespace, asker.labels)
        )
        for find in cluster.pods.repelling.selecting, cluster.pods.repelling.each_selecting:
            found = Counter()
            for _, carriers in find(asker.namespace, asker.labels):
                found.update({row: carriers[row] for row in carriers})
            assert found == repelling
