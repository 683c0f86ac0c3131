"""Four generated clusters with room going to waste, each a gzipped `kubectl get -o json` list.

Each has 60 nodes of four types in three zones, a DaemonSet and 120 Deployments. A third of those have one
replica, and some have required host anti-affinity, hard zone spreading or a disruption budget. Six pods may
not move: three are annotated `do-not-disrupt`, and three are under a budget that allows nothing.

A `spread` cluster had each pod placed on the emptiest node, up to 45% of the CPU. A `night` cluster was
packed to 85% of the CPU and then scaled down.
"""

import gzip
import json
from pathlib import Path

NAMES = ("spread-1", "spread-2", "night-1", "night-2")


def path(name):
    return Path(__file__).with_name(f"{name}.json.gz")


def load(name):
    """The cluster's objects, as dicts."""
    return json.loads(gzip.decompress(path(name).read_bytes()))["items"]
