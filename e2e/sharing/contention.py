"""Two ways for Stowage and kube-scheduler to want the same room on twelve full nodes, and what came of each.

`python -m e2e.sharing.contention` runs both, and prints the figures for docs/neighbours.md.
"""

import json
import threading
import time
from collections import Counter
from itertools import count
from random import Random

import click
import urllib3

from e2e.sharing.conftest import URGENT
from stowage.model.holds import HOLD_KEY
from testbed import ControlPlane, Kubelets, Operator, node, pod, wait_for
from testbed.operator import sync

OURS, THEIRS = "stowage", "default-scheduler"
NODES, SLOTS = 12, 4
_WAITING = 6


def hold_of(node):
    return next((each["value"] for each in node["spec"].get("taints", ()) if each["key"] == HOLD_KEY), None)


def held(api):
    return {each["metadata"]["name"]: hold_of(each) for each in api.list("Node") if hold_of(each)}


def replica_set(name, replicas, cpu, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod("", cpu, scheduler=THEIRS, **spec)["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": name}, "spec": spec}


class TaintLog:
    """Follows our taint on all nodes: the number of `writes`, and the `most` nodes that had it at once."""

    def __init__(self, api):
        self.writes = self.most = 0
        threading.Thread(target=self._follow, args=[api.watch("Node", timeout=900)], daemon=True).start()

    def _follow(self, events):
        tainted = set()
        try:
            for event in events:
                name = event["object"]["metadata"]["name"]
                if bool(hold_of(event["object"])) != (name in tainted):
                    tainted ^= {name}
                    self.writes, self.most = self.writes + 1, max(self.most, len(tainted))
        except urllib3.exceptions.HTTPError:  # The control plane has been stopped.
            return


def make_nodes(api):
    api.create_all(node(f"n{number}", SLOTS) for number in range(NODES))
    sync(api)


def both_keep_pods_waiting(api, bindings, pause=0.15, oldest_first=False):
    """Each scheduler has six pods waiting, and a running pod ends after each pause.

    It is a random pod, unless `oldest_first` leaves less of a short run's outcome to chance.
    """
    make_nodes(api)
    rng, names, made = Random(0), count(), Counter()
    api.create_all(pod(f"first-{n}", 1, nodeName=f"n{n % NODES}") for n in range(NODES * SLOTS))
    taints, ended = TaintLog(api), set()
    with Kubelets(api, stop_after=0) as kubelets:

        def bound():
            pods = kubelets.admitted[NODES * SLOTS :] + kubelets.rejected
            return Counter(each["spec"]["schedulerName"] for each in pods)

        wait_for(lambda: len(kubelets.admitted) == NODES * SLOTS, "the first pods to start")
        deadline = time.monotonic() + 60 + 4 * pause * bindings
        while bound().total() < bindings:
            assert time.monotonic() < deadline, f"only {bound()} were bound"
            for scheduler in OURS, THEIRS:
                while made[scheduler] - bound()[scheduler] < _WAITING:
                    api.create(pod(f"p{next(names)}", 1, scheduler=scheduler))
                    made[scheduler] += 1
            time.sleep(pause)
            running = [name for each in kubelets.admitted if (name := each["metadata"]["name"]) not in ended]
            if running:
                ended.add(name := running[0] if oldest_first else rng.choice(running))
                api.delete("Pod", name)
    return {
        "bindings": bound(),
        "rejected": len(kubelets.rejected),
        "taint_writes": taints.writes,
        "most_held": taints.most,
    }


def urgent_pods_need_their_room(api, stop_after=0.3):
    """A ReplicaSet of kube-scheduler's fills the nodes. Ten urgent pods of ours each need two pods' room."""
    make_nodes(api)
    taints = TaintLog(api)
    with Kubelets(api, stop_after=stop_after) as kubelets:
        api.create(replica_set("web", NODES * SLOTS, cpu=1))
        wait_for(lambda: len(kubelets.admitted) == NODES * SLOTS, "the ReplicaSet to fill the nodes")
        sync(api)
        api.create_all(pod(f"urgent-{number}", 2, priorityClassName="urgent") for number in range(10))

        def running():
            pods = api.list("Pod", fieldSelector="status.phase=Running")
            return [each["metadata"]["name"] for each in pods if "deletionTimestamp" not in each["metadata"]]

        wait_for(lambda: sum(name.startswith("urgent") for name in running()) == 10, "the urgent pods to run")
        wait_for(lambda: not held(api), "the holds to end")
        evicted = {each["metadata"]["name"] for each in kubelets.admitted} - set(running())
    return {
        "evictions": sum(name.startswith("web") for name in evicted),
        "rejected": len(kubelets.rejected),
        "taint_writes": taints.writes,
        "most_held": taints.most,
    }


@click.command()
@click.option("--bindings", default=1000, show_default=True)
def main(bindings):
    with ControlPlane() as cluster:
        cluster.install()
        cluster.start_controllers("replicaset")
        cluster.start_scheduler()
        with Operator(cluster):
            figures = {"both_keep_pods_waiting": both_keep_pods_waiting(cluster.api, bindings)}
            cluster.reset()
            cluster.api.create(URGENT)
            figures["urgent_pods_need_their_room"] = urgent_pods_need_their_room(cluster.api)
    click.echo(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
