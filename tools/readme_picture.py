"""Draws `docs/saving.svg`: one of the benchmark clusters before and after the moves of `stowage plan`."""

import json
from collections import Counter
from pathlib import Path

from click.testing import CliRunner
from kubernetes.utils import parse_quantity

from benchmarks import clusters, saving
from stowage.cli.main import main
from testbed.kubelets import requests

TARGET = Path(__file__).parent.parent / "docs" / "saving.svg"
_CLUSTER = "spread-1"
_WIDTH, _MARGIN, _NODE_HEIGHT, _GAP = 900, 20, 70, 2
_USED, _IDLE, _INK = "#1f6feb", "#d8dee4", "#1f2328"
_LEGEND = "A box is a node, as wide as its price. Blue is requested CPU. An outline is a freed node."


def _panel(top, title, nodes, pods):
    """Each node is as wide as its price, and is filled to the share of its CPU that pods request."""
    in_use = {pod["spec"]["nodeName"] for pod in pods if not saving.is_daemon(pod)}
    requested = Counter()
    for pod in pods:
        requested[pod["spec"]["nodeName"]] += requests(pod)["cpu"] / 1000
    scale = (_WIDTH - 2 * _MARGIN) / sum(map(saving.hourly, nodes))
    bill = saving.bill([*nodes, *pods])
    heading = f"{title}: {len(in_use)} nodes, ${730 * bill:,.0f} a month"
    yield f'<text x="{_MARGIN}" y="{top}" font-weight="bold">{heading}</text>'
    left, top = _MARGIN, top + 10
    for node in sorted(
        nodes, key=lambda node: (node["metadata"]["name"] not in in_use, -saving.hourly(node))
    ):
        name, width = node["metadata"]["name"], scale * saving.hourly(node)
        box = f'<rect x="{left:.1f}" width="{width - _GAP:.1f}"'
        if name in in_use:
            offered = float(parse_quantity(node["status"]["allocatable"]["cpu"]))
            filled = _NODE_HEIGHT * requested[name] / offered
            yield f'{box} y="{top}" height="{_NODE_HEIGHT}" fill="{_IDLE}"/>'
            yield f'{box} y="{top + _NODE_HEIGHT - filled:.1f}" height="{filled:.1f}" fill="{_USED}"/>'
        else:
            yield f'{box} y="{top}" height="{_NODE_HEIGHT}" fill="none" stroke="{_IDLE}"/>'
        left += width


def picture():
    objects = clusters.load(_CLUSTER)
    nodes, pods = saving.of_kind(objects, "Node"), saving.of_kind(objects, "Pod")
    plan = CliRunner().invoke(main, ["plan", "-f", str(clusters.path(_CLUSTER)), "-o", "json"])
    targets = {move["pod"]: move["to"] for move in json.loads(plan.stdout)["moves"]}

    def moved(pod):
        key = "{namespace}/{name}".format_map(pod["metadata"])
        return pod | {"spec": pod["spec"] | {"nodeName": targets.get(key, pod["spec"]["nodeName"])}}

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} 270" font-family="sans-serif"'
        f' font-size="15" fill="{_INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        *_panel(28, "Before", nodes, pods),
        *_panel(144, f"After {len(targets)} moves", nodes, [*map(moved, pods)]),
        f'<text x="{_MARGIN}" y="252" font-size="13">{_LEGEND}</text>',
        "</svg>",
    ]
    return "\n".join(parts) + "\n"


if __name__ == "__main__":
    TARGET.write_text(picture())
