"""One examination of a cluster, and its forms for a person and for a program."""

import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from stowage.kube.reader import KubeError, Reader
from stowage.offline.doctor.checks import INSTALLED, Check, run_checks, server_version
from stowage.offline.doctor.dependents import Dependents, find_dependents
from stowage.offline.doctor.handback import Handback
from stowage.offline.doctor.inventory import take_inventory
from stowage.offline.doctor.objects import Item

_PODS_SHOWN = 10
_STATES = {
    "served": "belongs to Stowage, and these use it",
    "missing": "names a missing policy",
    "unknown": "has no known policy, and may be another scheduler's; if it was Stowage's, pass it as --name",
}


@dataclass(frozen=True)
class Report:
    cluster: str
    checks: list[Check]
    dependents: list[Dependents]
    script: list[str]
    complete: bool
    install_steps: list[str]

    def lines(self) -> Iterator[str]:
        yield from (f"Read {self.cluster}.", "")
        for check in self.checks:
            yield f"{check.status:<5} {check.name:<10} {check.message}"
        if any(check.name == INSTALLED for check in self.checks):
            yield from ("", *self.install_steps)
        for each in self.dependents:
            yield from ("", f"schedulerName {each.name} {_STATES[each.state]}:")
            yield from (f"  {item}" for item in (*each.namespaces, *each.workloads))
            yield from (f"  {pod} is pending" for pod in each.pending[:_PODS_SHOWN])
            if len(each.pending) > _PODS_SHOWN:
                yield f"  and {len(each.pending) - _PODS_SHOWN:,} more pending pods, which `-o json` lists"
        if self.script:
            yield from (
                "",
                "To hand these back to the cluster's own scheduler (`-o script` prints only this):",
                "",
            )
            yield from self.script
        elif self.complete:
            yield from ("", "Nothing depends on Stowage.")

    def as_json(self) -> dict[str, Any]:
        schedulers = [
            {
                "name": each.name,
                "state": each.state,
                "namespaces": [namespace.name for namespace in each.namespaces],
                "workloads": [_reference(workload) for workload in each.workloads],
                "pendingPods": [_reference(pod) for pod in each.pending],
            }
            for each in self.dependents
        ]
        checks = [check._asdict() for check in self.checks]
        return {"cluster": self.cluster, "checks": checks, "schedulers": schedulers, "script": self.script}


def _reference(item: Item) -> dict[str, str]:
    return {"kind": item.kind, "namespace": item.metadata.namespace, "name": item.name}


def examine(kubeconfig: str | None, context: str | None, claimed: Collection[str]) -> Report:
    """Raises `KubeError` if the server cannot be reached at all."""
    with Reader(kubeconfig, context) as reader:
        try:
            version = server_version(reader)
        except KubeError as error:
            raise KubeError(f"{reader.cluster}: {error}") from None
        inventory = take_inventory(reader)
        dependents = find_dependents(inventory, claimed)
        checks = run_checks(reader, version, inventory, dependents)
    passed = {check.name for check in checks if check.status == "ok"}
    script = Handback(inventory, dependents, reader.kubectl, passed).script()
    return Report(reader.cluster, checks, dependents, script, not inventory.gaps, _install_steps(reader))


def _install_steps(reader: Reader) -> list[str]:
    kubectl = shlex.quote(f"KUBECTL={shlex.join(reader.kubectl)}")
    return [
        "To install it, run this in a checkout, with a registry that your nodes can pull from:",
        "",
        f"  make install IMAGE=registry.example.com/stowage {kubectl}",
        "",
        "docs/install.md shows Helm and Kustomize. `stowage plan` works without installing.",
    ]
