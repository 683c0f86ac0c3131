"""An explanation for a person. Its length does not grow with the cluster."""

from collections import Counter
from collections.abc import Iterable, Iterator

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from stowage.cli.terminal import table, text
from stowage.engine.preemption import EvictionPlan
from stowage.model.quantity import spell
from stowage.offline.explaining.explanation import Explanation
from stowage.offline.explaining.gangs import GangExplanation
from stowage.offline.explaining.roles import NodeRole
from stowage.offline.words import counted, some

_REASONS_SHOWN = 12
_GROUPS_SHOWN = 40
_VICTIMS_SHOWN = 20
_DETAILS_SHOWN = 80
_HEADINGS = {
    "NodeResourcesFit": "Resources",
    "NodeResourcesBalancedAllocation": "Balance",
    "TaintToleration": "Taints",
    "NodeAffinity": "Affinity",
    "PodTopologySpread": "Spread",
    "InterPodAffinity": "Pods",
    "ImageLocality": "Images",
    "DynamicResources": "Devices",
    "VolumeBinding": "Storage",
    "NodePreferAvoidPods": "Avoid",
    "ReplicaSpread": "Replicas",
    "WholeRacks": "Racks",
}
_ROLES = (
    "Role: the kept nodes are a cheap set that can hold all the running pods. The pod takes the one whose"
    " free room best matches its shape, or else a spare node, or else an empty one."
)
_HELD_UP = {
    "NotServed": "has no scheduler serving it",
    "OtherScheduler": "is not Stowage's to place",
    "ControllerFailure": "cannot be created",
    "SchedulingGates": "is held by scheduling gates",
    "WaitingForClaim": "waits for a volume",
    "GivingWay": "gives way to another scheduler",
    "RoomKept": "waits, because the free room is kept for other pods",
    "LastVerdict": "was last refused by its scheduler",
}

Parts = Iterator[RenderableType]


def in_full(it: Explanation, nodes: int, top: int, *, alone: bool) -> Parts:
    """The footprint is shown for a pod that is explained `alone`, and for any that has devices.

    Among several pods, one that fits but is held up gets only its causes, which a ranking would bury.
    """
    if it.gang:
        yield from _gang(it, it.gang, top)
        return
    yield Text.assemble(text(_title(it), "bold"), " ", _outcome(it, nodes))
    yield from _causes(it)
    if it.hold_ups and it.feasible and not alone:
        return
    if it.hold_ups or it.obstacles:
        yield ""
    for line in _circumstances(it):
        yield _indented(line, "dim")
    if it.feasible:
        yield from _ranking(it, top)
    else:
        yield from ("", _indented(it.message))
    if it.misses:
        yield from _section("Nearest misses", (_indented(miss.message) for miss in it.misses))
    if it.preemption:
        yield from _section("Preemption", _preemption(it.preemption))
    if it.refusals:
        yield from _refusals(it)
    if it.on_node and (alone or it.pod.claims):
        for line in it.on_node.lines[:_DETAILS_SHOWN]:
            if line.startswith(" "):
                yield Padding.indent(_indented(line.strip()), 2)
            else:
                yield from _section(line.rstrip(":"), ())


def in_brief(explanations: Iterable[Explanation], nodes: int) -> Parts:
    """Many pods, grouped by what becomes of them."""
    groups: dict[tuple[bool, str], list[str]] = {}
    counts = Counter[str]()
    for it in explanations:
        fits = f"Fits {len(it.feasible):,} of {counted(nodes, 'node')}, best on {it.node}"
        if it.gang:
            fits = f"Gang {it.gang.name} fits"
        outcome = fits if it.feasible else it.message
        if it.hold_ups:
            first = it.hold_ups[0]
            is_shared = first.kind in ("NotServed", "SchedulingGates", "RoomKept")
            outcome = first.message if is_shared else f"Each {_HELD_UP[first.kind]}"
        groups.setdefault((bool(it.feasible) and not it.hold_ups, outcome), []).append(it.subject.key)
        counts["held" if it.hold_ups else "fit" if it.feasible else "refused"] += 1
    held_up = f"{counts['held']:,} held up, " * bool(counts["held"])
    yield text(
        f"{counts.total():,} pods, each judged alone: {held_up}{counts['fit']:,} fit,"
        f" {counts['refused']:,} fit nowhere",
        "bold",
    )
    ordered = sorted(groups.items(), key=lambda group: (group[0][0], -len(group[1])))
    for (fit, outcome), keys in ordered[:_GROUPS_SHOWN]:
        yield from ("", text(outcome, "green" if fit else "red"), _indented(some(keys)))
    if rest := sum(len(keys) for _, keys in ordered[_GROUPS_SHOWN:]):
        yield from ("", text(f"{counted(rest, 'more pod')} not shown."))
    yield from ("", text("Name a pod for its ranking or nearest misses. -o json has all of them.", "dim"))


def _gang(it: Explanation, gang: GangExplanation, top: int) -> Parts:
    by_node: dict[str, list[str]] = {}
    for key, choice in gang.choices.items():
        by_node.setdefault(choice.node, []).append(key.partition("/")[2])
    if by_node:
        outcome = text(
            f"fits: {counted(len(gang.choices), 'member')} would go to {counted(len(by_node), 'node')}",
            "green",
        )
    elif gang.evictions:
        outcome = text("does not fit now, and would preempt", "yellow")
    else:
        outcome = text("cannot be judged" if gang.reason == "SchedulerError" else "would wait", "red")
    yield Text.assemble(text(f"Gang {gang.name}", "bold"), " ", _outcome(it, 0) if it.hold_ups else outcome)
    yield from _causes(it)
    running = f", beside {gang.running:,} on nodes" * bool(gang.running)
    size = f" Its size is {gang.size:,}." if gang.size else ""
    yield _indented(f"{counted(len(gang.keys), 'member')} judged together{running}.{size}", "dim")
    yield _indented(f"Member {it.pod.name}: {' '.join(_circumstances(it))}", "dim")
    if gang.message:
        yield from ("", _indented(gang.message))
    if by_node:
        shown = sorted(by_node, key=lambda node: (node != it.node, node))[:top]
        yield from (
            "",
            table(
                ["Node", "Members"], [[text(node), text(some(by_node[node]))] for node in shown], left=[0, 1]
            ),
        )
        if hidden := len(by_node) - len(shown):
            yield _indented(f"and {counted(hidden, 'more node')}", "dim")
    if gang.domains:
        counts = {
            label: [f"{n:,} in {name}" for name, n in each.items()] for label, each in gang.domains.items()
        }
        spans = (
            f"{label}: {some(each, 8) or 'none of these nodes has it'}" for label, each in counts.items()
        )
        yield from _section("Topology", map(_indented, spans))
    if gang.evictions:
        _, victims, leaving = gang.evictions
        nodes = some(sorted(set(gang.nominated.values())))
        yield from _section(
            "Preemption", _preemption(EvictionPlan(nodes, tuple(victims), tuple(leaving), gang.violations))
        )


def _title(it: Explanation) -> str:
    return it.subject.key if it.subject.kind == "Pod" else f"A new pod of {it.subject.kind} {it.subject.key}"


def _causes(it: Explanation) -> Parts:
    yield from (_indented(cause.message, "yellow") for cause in it.hold_ups + it.obstacles)
    if it.hold_ups and it.feasible and not it.gang:
        yield _indented(f"Apart from that, it fits, and would go to {it.node}.")


def _outcome(it: Explanation, nodes: int) -> Text:
    if it.hold_ups:
        return text(_HELD_UP[it.hold_ups[0].kind], "red")
    if it.feasible:
        return text(
            f"would go to {it.node}; it fits {len(it.feasible):,} of {counted(nodes, 'node')}", "green"
        )
    if it.preemption and it.preemption.leaving and not it.preemption.victims:
        return text(f"waits for pods to leave {it.preemption.node}", "yellow")
    if it.preemption:
        return text(f"fits nowhere now, and would preempt on {it.preemption.node}", "yellow")
    return text("cannot be judged" if it.reason == "SchedulerError" else "fits nowhere", "red")


def _circumstances(it: Explanation) -> Iterator[str]:
    pod = it.pod
    asked = [
        f"{spell(name, amount)} {name}"
        for name, amount in sorted(pod.demand.requests.items())
        if name != "pods"
    ]
    priority = f", at priority {pod.priority}" if pod.priority else ""
    yield f"Requests {some(asked, 8) or 'nothing'}{priority}."
    other = f", although it names the scheduler {pod.scheduler_name}" * (pod.scheduler_name != it.policy)
    yield f"Judged by the policy {it.policy} ({it.strategy}){other}."
    if pod.finished or pod.terminating:
        yield f"It {'has finished' if pod.finished else 'is being deleted'}, and is judged as if made anew."
    elif pod.node_name:
        yield f"It is bound to {pod.node_name}, and is judged as if it were not."
    if pod.nominated_node:
        yield f"It is nominated for {pod.nominated_node}, which it takes if it fits there."


def _ranking(it: Explanation, top: int) -> Parts:
    plugins, totals = list(it.weights), it.scores.sum(axis=1)
    differ = (it.scores != it.scores[0]).any(axis=0) if len(it.feasible) > 1 else it.scores[0] != 0
    columns = [column for column in range(len(plugins)) if differ[column]]
    ranking = it.ranking()
    rows = []
    for place, index in enumerate(ranking):
        name = it.feasible[index]
        if place < top or name == it.pod.node_name:
            cells = [place + 1, name, totals[index], *it.scores[index, columns]]
            cells += [_role(it.roles[index])] if it.roles else []
            cells += ("{1:.1f} > {2:.1f} of {0:.0f}".format(*each[index]) for each in it.stranding.values())
            rows.append([text(cell, "bold" * (place == 0)) for cell in cells])
    headings = [_HEADINGS.get(plugins[column], plugins[column]) for column in columns]
    yield from (
        "",
        table(["#", "Node", "Total", *headings, *["Role"] * bool(it.roles), *it.stranding], rows, left=[1]),
    )
    if hidden := len(ranking) - len(rows):
        yield _indented(f"and {hidden:,} more, down to a total of {totals.min()}", "dim")
    yield ""
    for heading, column in zip(headings, columns, strict=True):
        yield _indented(f"{heading}: {plugins[column]}, out of {100 * it.weights[plugins[column]]}", "dim")
    if it.roles:
        yield _indented(_ROLES, "dim")
    for resource in it.stranding:
        yield _indented(f"{resource}: stranded units without > with the pod, of those now free", "dim")
    level = [
        f"{plugin} {it.scores[0, column]}" for column, plugin in enumerate(plugins) if not differ[column]
    ]
    if level:
        yield _indented(f"The same on every node: {', '.join(level)}", "dim")
    if (ties := int((totals == totals[ranking[0]]).sum())) > 1:
        yield _indented(
            f"{ties:,} nodes share the top total, so the scheduler may take another of them.", "dim"
        )


def _role(node: NodeRole) -> str:
    return f"{node.role}{', stays anyway' * node.stays_anyway}, {node.hourly_cost:.3g}/h"


def _preemption(plan: EvictionPlan) -> Parts:
    if plan.victims:
        nodes = some(sorted({pod.node_name for pod in plan.victims}))
        yield _indented(f"It would evict {counted(len(plan.victims), 'pod')} from {nodes}:")
    for pod in plan.victims[:_VICTIMS_SHOWN]:
        yield _indented(f"  {pod.key} (priority {pod.priority})")
    if len(plan.victims) > _VICTIMS_SHOWN:
        yield _indented(f"  and {len(plan.victims) - _VICTIMS_SHOWN:,} more")
    if plan.violations:
        yield _indented(f"{plan.violations:,} of them would go beyond a disruption budget.")
    if plan.leaving:
        yield _indented(f"It would wait for {some([pod.key for pod in plan.leaving])} to leave {plan.node}.")
    elif not plan.victims:
        yield _indented(f"It keeps its nomination for {plan.node}, and evicts nobody.")


def _refusals(it: Explanation) -> Parts:
    shown = it.refusals[:_REASONS_SHOWN]
    rows = [
        [text(f"{len(each.nodes):,}"), text(each.reason), text(some(each.nodes), "dim")] for each in shown
    ]
    parts: list[RenderableType] = [table(["", "", ""], rows, left=[1, 2])]
    if hidden := len(it.refusals) - len(shown):
        parts.append(_indented(f"and {counted(hidden, 'more reason')}", "dim"))
    yield from _section("Refused nodes", parts)


def _section(title: str, parts: Iterable[RenderableType]) -> Parts:
    yield from ("", _indented(title, "bold"))
    for part in parts:
        yield Padding.indent(part, 2)


def _indented(line: str, style: str = "") -> RenderableType:
    return Padding.indent(text(line, style), 2)
