"""Churn and faults on a real control plane, then an audit: `python -m e2e.soak [--with-kube-scheduler]`."""

import json
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random
from statistics import median

import click

from e2e.sharing.contention import held
from e2e.soak import faults
from e2e.soak.audit import Audit, left_waiting
from e2e.soak.churn import Churn, make_nodes
from e2e.soak.moves import Arrivals, MovesAudit
from testbed import ApiError, ControlPlane, pod, wait_for

_KEEP_HISTORY = "--etcd-compaction-interval=0"
_LAST = "end-of-history"
_MAX_GROWTH = 1.05


def _disturb(cluster, replicas, rng, seconds):
    """Returns the faults made, those that met a held node, and the first replica's MiB after each."""
    end, made, while_held, memory, deck = time.monotonic() + seconds, Counter(), Counter(), [], []
    while (left := end - time.monotonic()) > 0:
        deck = deck or rng.sample(faults.NAMES, len(faults.NAMES))
        name = deck.pop()
        click.echo(f"{left:4.0f} s left: {name.replace('_', ' ')}", err=True)
        with suppress(ApiError):  # The API server may not have found etcd again yet.
            while_held[name] += bool(held(cluster.api))
        getattr(faults.Faults(cluster, replicas, rng), name)()
        made[name] += 1
        replicas.leader()
        time.sleep(rng.uniform(5, 10))
        memory.append(replicas.running[0].metrics().value("process_resident_memory_bytes") / 2**20)
        for proxy in replicas.proxies:
            proxy.requests.clear()
    return made, +while_held, memory


def _never_bound(api, nodes):
    """Waits for less than the engine's timed retry, which would hide a lost wake-up."""
    with suppress(TimeoutError):
        wait_for(lambda: not left_waiting(nodes, api.list("Pod")), timeout=90)
    return left_waiting(nodes, api.list("Pod"))


def _still_held(api):
    """With no pod waiting, no hold has a use, whichever leader began it."""
    api.delete_all("Pod", fieldSelector="spec.nodeName=")
    with suppress(TimeoutError):
        wait_for(lambda: not held(api), timeout=30)
    return held(api)


def _replay(snapshot, audit, since):
    """With no watch cache, an API server reads every version of every pod back from etcd."""
    with ControlPlane(snapshot=snapshot, flags=[_KEEP_HISTORY, "--watch-cache=false"]) as cluster:
        cluster.api.create(pod(_LAST))
        for event in cluster.api.watch("Pod", "default", timeout=3600, resourceVersion=since):
            if event["object"]["metadata"]["name"] == _LAST:
                return audit
            audit.see(event)
    raise RuntimeError("the history of the pods ended early")


def _soak_moves(minutes, seed):
    with tempfile.TemporaryDirectory() as folder:
        snapshot = Path(folder, "etcd")
        with ControlPlane(flags=[_KEEP_HISTORY]) as cluster, ExitStack() as stack:
            cluster.install()
            since = cluster.api.request("GET", "/api/v1/pods")["metadata"]["resourceVersion"]
            replicas = faults.Replicas(cluster, stack)
            with Arrivals(cluster, stack) as arrivals:
                made, _, _ = _disturb(cluster, replicas, Random(seed), 60 * minutes)
            problems = arrivals.left_behind()
            logs = [line for each in replicas.started for line in each.log().splitlines()]
            stack.close()
            cluster.save(snapshot)
        audit = _replay(snapshot, MovesAudit(arrivals.deleted_after), since)
    problems += audit.problems + [line for line in logs if "internal error" in line]
    if not audit.ended["made"]:
        problems.append("no move was made")
    terms = sum('"leading"' in line for line in logs)
    return {"faults": made, "terms_as_leader": terms, "moves": audit.ended, "problems": problems}


def _finish(figures):
    click.echo(json.dumps(figures, indent=2))
    raise SystemExit(bool(figures["problems"]))


@click.command()
@click.option("--minutes", default=15.0, show_default=True)
@click.option("--with-kube-scheduler", is_flag=True, help="kube-scheduler places half of the pods.")
@click.option(
    "--rate", default=8, type=click.IntRange(1, 50), show_default=True, help="Pods replaced a second."
)
@click.option("--moves", is_flag=True, help="In place of the churn, consolidation moves Deployments' pods.")
@click.option("--seed", default=0, show_default=True)
def main(minutes, with_kube_scheduler, rate, moves, seed):
    """Run two replicas under churn and faults, print figures as JSON, and fail if the audit does."""
    if moves:
        _finish(_soak_moves(minutes, seed))
    schedulers = ["stowage", *["default-scheduler"] * with_kube_scheduler]
    with tempfile.TemporaryDirectory() as folder:
        snapshot = Path(folder, "etcd")
        with ControlPlane(flags=[_KEEP_HISTORY]) as cluster, ExitStack() as stack:
            cluster.install()
            nodes = {each["metadata"]["name"]: each for each in cluster.api.create_all(make_nodes())}
            since = cluster.api.request("GET", "/api/v1/pods")["metadata"]["resourceVersion"]
            if with_kube_scheduler:
                stack.enter_context(cluster.start_scheduler())
            replicas = faults.Replicas(cluster, stack)
            with Churn(cluster.api, Random(seed), schedulers, rate):
                made, while_held, memory = _disturb(cluster, replicas, Random(seed), 60 * minutes)
            problems = [f"{name} fits and was left waiting" for name in _never_bound(cluster.api, nodes)]
            problems += [f"node {name} was left with our taint" for name in _still_held(cluster.api)]
            reported = cluster.api.list("Event", fieldSelector="reason=NodeOverfilled")
            logs = [line for each in replicas.started for line in each.log().splitlines()]
            stack.close()
            cluster.save(snapshot)
        audit = _replay(snapshot, Audit(nodes), since)

    third = max(len(memory) // 3, 1)
    thirds = [
        round(median(part), 1) for part in (memory[:third], memory[-2 * third :][:third], memory[-third:])
    ]
    overfills, ours = audit.overfills.total(), audit.bindings["stowage"]
    problems += audit.foreseeable + [line for line in logs if "internal error" in line]
    if overfills and not with_kube_scheduler:
        problems.append(f"{overfills} bindings overfilled a node, with no other scheduler at work")
    if thirds[2] > thirds[1] * _MAX_GROWTH:
        problems.append(f"memory grew from {thirds[1]} to {thirds[2]} MiB")
    if not ours:
        problems.append("Stowage bound no pod")
    if with_kube_scheduler and not while_held:
        problems.append("no fault met a held node")
    figures = {
        "faults": made,
        "faults_while_a_node_was_held": while_held,
        "terms_as_leader": sum('"leading"' in line for line in logs),
        "bindings": audit.bindings,
        "overfills_by_last_binder": audit.overfills,
        "overfills_per_10000_bindings": round(10_000 * overfills / max(audit.bindings.total(), 1), 1),
        "overfill_events": len(reported),
        "median_mib_by_third": thirds,
        "problems": problems,
    }
    _finish(figures)


if __name__ == "__main__":
    main()
