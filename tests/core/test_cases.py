"""The conformance cases drawn from Kubernetes' own tests (Apache-2.0). Each file names its source.

The objects are for use in process: an API server would refuse them, since they have no image. Scores are the
plugin's own, from 0 to 100, and are taken without filtering first, because some of the pods do not fit.
"""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from stowage.engine.cycle import judge
from stowage.engine.diagnosis import Diagnosis
from stowage.model.pod import PODS
from stowage.model.policy import PolicySpec
from stowage.plugins.profile import Profile
from stowage.plugins.strategies import shape_at
from tests.core.rig import Rig

FOLDER = Path(__file__).with_name("cases")


def cases(name):
    path = FOLDER / f"{name}.json"
    return [pytest.param(case, id=case["id"]) for case in json.loads(path.read_text())["cases"]]


def prepared(case, nodes):
    cluster = Rig(*nodes, *case["existingPods"]).engine.cluster
    # The cases are kube-scheduler's, and a policy that states this weight uses its formulas.
    stock = {"scoringStrategy": {"type": "LeastAllocated"}, "weights": {"NodeResourcesFit": 1}}
    spec = PolicySpec.model_validate(stock | case["args"])
    return cluster, Profile("cases", spec, cluster), PODS.decode(msgspec.json.encode(case["pod"]))


@pytest.mark.parametrize("case", cases("fit"))
def test_fit(case):
    cluster, profile, pod = prepared(case, [case["node"]])
    verdict, expected = judge(cluster, profile, pod), case["expected"]
    assert list(Diagnosis(cluster, verdict).counts()) == expected["reasons"]
    assert len(verdict.rows) == (not expected["reasons"])
    if "insufficient" in expected:
        assert [each._asdict() for each in profile.fit.shortfalls(pod, 0)] == expected["insufficient"]


@pytest.mark.parametrize("case", cases("scores"))
def test_scores(case):
    cluster, profile, pod = prepared(case, case["nodes"])
    strategy = next(scorer for scorer, _ in profile.scorers if scorer.name == "NodeResourcesFit")
    rows = np.array([cluster.nodes.rows[name] for name in case["expected"]])
    assert strategy.score(pod, rows).tolist() == list(case["expected"].values())


@pytest.mark.parametrize("case", cases("shape"))
def test_shape(case):
    points = [(point["utilization"], point["score"]) for point in case["points"]]
    assert [[x, shape_at(points, x)] for x, _ in case["expected"]] == case["expected"]
