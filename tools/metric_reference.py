"""Write docs/metrics.md from the operator's own registry: `python -m tools.metric_reference`."""

from pathlib import Path

from stowage.controller.cluster_gauges import MAX_RESOURCES
from stowage.controller.metrics import Metrics
from tools.markdown import table

PATH = Path(__file__).parents[1] / "docs" / "metrics.md"

INTRODUCTION = f"""\
<!-- Generated from operator/stowage/controller by `make generate`. Do not edit. -->
# Metric reference

Each replica serves `/metrics` on its `--listen` address. [Monitoring](monitoring.md) has the dashboards and
alerts, and the rules for [queries of your own](monitoring.md#queries-of-your-own).

No label names a pod or a node. `profile` and `policy` both hold a policy's name. On the metrics of nodes,
`resource` is `cpu`, `memory`, or an extended resource or device class ({MAX_RESOURCES} of these at most).
On Linux the usual `process_*` metrics are there too.
"""
SECTIONS = {"scheduler_": "Under kube-scheduler's names", "stowage_": "Stowage's own"}


def described():
    """The name, type, labels and help of each metric."""
    registry = Metrics().registry
    for family in registry.collect():
        # The library has no public way to the label names of a metric that has no samples yet.
        holder = family if hasattr(family, "_labelnames") else registry._names_to_collectors.get(family.name)
        name = f"{family.name}_total" if family.type == "counter" else family.name
        yield name, family.type, getattr(holder, "_labelnames", ()), family.documentation


def render():
    metrics, parts = sorted(described()), [INTRODUCTION]
    for prefix, title in SECTIONS.items():
        rows = [
            (f"`{name}`", kind, ", ".join(f"`{label}`" for label in labels), meaning)
            for name, kind, labels, meaning in metrics
            if name.startswith(prefix)
        ]
        parts += [f"## {title}\n", table(("Metric", "Type", "Labels", "Meaning"), rows)]
    return "\n".join(parts)


if __name__ == "__main__":
    PATH.write_text(render())
