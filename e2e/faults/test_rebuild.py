"""A bug in the middle of a cache update costs a relist, and neither the Lease nor the other pods."""

import sys

from testbed import node, pod, wait_bound, wait_refused

FAULTY = f"""#!{sys.executable}
from stowage.cli.main import main
from stowage.state.carried_terms import CarriedTerms

add = CarriedTerms.add
CarriedTerms.add = lambda self, row, terms, sign: 1 / 0 if terms else add(self, row, terms, sign)
main()
"""


def test_an_object_that_breaks_the_caches_is_set_aside_and_still_takes_its_room(api, start, tmp_path):
    (executable := tmp_path / "stowage").write_text(FAULTY)
    executable.chmod(0o755)
    api.create(node("a", cpu="4"))
    replica = start(executable=executable)
    replica.wait_leading()
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "other"}}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    api.create(pod("breaks", cpu="3", nodeName="a", affinity=affinity))
    replica.wait_line("being rebuilt")
    api.create(pod("small", cpu="1"))
    assert wait_bound(api, "small") == "a"
    api.create(pod("large", cpu="2"))
    wait_refused(api, "large", "Insufficient cpu")
    assert len(replica.lines("being rebuilt")) == 2
    assert not replica.lines("the Lease is lost")
