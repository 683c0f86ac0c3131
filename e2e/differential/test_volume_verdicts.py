import pytest

from e2e.differential.compare import compare, seeds
from e2e.differential.volumes import ScoredVolumeWorld, VolumeWorld
from e2e.versions import parity

pytestmark = parity


@pytest.mark.parametrize("seed", seeds(quick=2))
def test_volume_verdicts_match_kube_scheduler(private_cluster, seed):
    world = VolumeWorld(private_cluster.api, seed)
    assert len(compare(private_cluster, world)) == world.probes


@pytest.mark.parametrize("seed", seeds(quick=1))
def test_scores_by_storage_capacity_match_kube_scheduler(new_cluster, seed):
    cluster = new_cluster(feature_gates={"StorageCapacityScoring": True})
    verdicts = compare(cluster, ScoredVolumeWorld(cluster.api, seed))
    assert any(len({it["VolumeBinding"] for it in each["scores"].values()}) > 1 for each in verdicts)
