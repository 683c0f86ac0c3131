"""Write the Grafana dashboards into the chart's files/: `python -m tools.dashboards`.

They use the classic schema. The SDK would prefer its v2 schema, which only the newest Grafana can load.
"""

from grafana_foundation_sdk.builders.dashboard import (
    AnnotationQuery,
    Dashboard,
    DashboardLink,
    DatasourceVariable,
    Row,
)
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, DashboardLinkType

from tools.manifests import CHART
from tools.panels import DATA_SOURCE, graph, heatmap, last_values, number, timeline, variable
from tools.promql import gauge, increase, rate, select

POLICY, PROFILE = 'policy=~"$policy"', 'profile=~"$policy"'
RESOURCE, PLUGIN = 'resource="$resource"', 'plugin=~"$plugin"'
IN_USE, NOT_GATED = 'state="in_use"', 'reason!="SchedulingGated"'
ATTEMPTS = "scheduler_schedule_attempts_total"
OLDEST = "stowage_oldest_pending_pod_age_seconds"
SCORE = "stowage_chosen_node_score"

STRATEGY = gauge("stowage_policy_info", POLICY, by="policy, strategy")
STRATEGY_LEGEND = "{{policy}}: {{strategy}}"
PENDING = gauge("stowage_pending_pods", POLICY, by="policy, reason")


def quantiles(histogram, *matchers):
    buckets = rate(f"{histogram}_bucket", *matchers, by="le")
    return {f"p{rank}": f"histogram_quantile({rank / 100}, {buckets})" for rank in (50, 90, 99)}


def fill(*matchers, by=""):
    """The share of the nodes in use that is requested."""
    requested = gauge("stowage_resource_requested", IN_USE, *matchers, by=by)
    return f"{requested} / ({gauge('stowage_resource_allocatable', IN_USE, *matchers, by=by)} > 0)"


def under_each_strategy(expr):
    """One value, split into a series for each strategy that was in force."""
    return f"{STRATEGY} * on () group_left () ({expr})"


def api_errors():
    """A code's series starts at its first error, which `increase` alone would miss."""
    errors, earlier = select("stowage_api_request_errors_total"), "offset $__rate_interval"
    new = f"({errors} unless {errors} {earlier}) and on (instance) {select('up')} {earlier} == 1"
    return f"sum by (verb, resource, code) (({new}) or increase({errors}[$__rate_interval]))"


def health_now():
    yield number(
        "Leader",
        "1 while a replica schedules. At 0, no pod that names Stowage is placed.",
        f"{gauge('stowage_leader')} or vector(0)",
        (None, "red"),
        (1, "green"),
    )
    yield number(
        "Replicas up",
        "Replicas that Prometheus can scrape. With one, there is no warm standby.",
        f"sum({select('up')})",
        (None, "red"),
        (1, "yellow"),
        (2, "green"),
    )
    yield number(
        "Pods bound",
        "Over the time range. Prometheus extrapolates, so this is an estimate.",
        "round({})".format(increase(ATTEMPTS, PROFILE, 'result="scheduled"', over="$__range")),
    )
    yield number("Pending pods", "Pods that are not bound yet, gated ones included.", f"sum({PENDING})")
    yield number(
        "Oldest pending pod",
        "Gated pods are left out, because they wait on purpose.",
        gauge(OLDEST, POLICY, NOT_GATED),
        (None, "green"),
        (300, "yellow"),
        (900, "red"),
        unit="s",
    )
    yield number(
        "Unclaimed pods",
        "Pending pods whose schedulerName is no policy's, and that no other scheduler has judged.",
        gauge("stowage_unclaimed_pods"),
        (None, "green"),
        (1, "yellow"),
    )


def throughput():
    yield graph(
        "Attempts by result",
        "Attempts a second. Each that is `scheduled` bound a pod.",
        {"{{result}}": rate(ATTEMPTS, PROFILE, by="result")},
        "ops",
        width=12,
    )
    yield graph(
        "Pods bound by policy",
        "Pods a second.",
        {"{{profile}}": rate(ATTEMPTS, PROFILE, 'result="scheduled"', by="profile")},
        "ops",
        width=12,
        stacked=True,
    )
    yield graph(
        "Time to choose a node",
        "Filtering and scoring for one pod, under all policies.",
        quantiles("scheduler_scheduling_algorithm_duration_seconds"),
        "s",
    )
    yield graph(
        "Time of an attempt",
        "Choosing and binding. If only this one is slow, look at the API server and at volumes.",
        quantiles("scheduler_scheduling_attempt_duration_seconds", PROFILE),
        "s",
    )
    yield graph(
        "Time from first attempt to binding",
        "With retries and waiting for room, under all policies.",
        quantiles("scheduler_pod_scheduling_sli_duration_seconds"),
        "s",
    )


def pending():
    yield graph(
        "Queues",
        "Pods in each queue, under all policies.",
        {"{{queue}}": gauge("scheduler_pending_pods", by="queue")},
        width=12,
        stacked=True,
    )
    yield graph(
        "Pending pods by reason",
        "Each pod counts once. `stowage explain` says why one pod waits.",
        {"{{reason}}": f"sum by (reason) ({PENDING})"},
        width=12,
        stacked=True,
    )
    refused = gauge("scheduler_unschedulable_pods", PROFILE, by="profile, plugin")
    yield graph(
        "Unschedulable pods by plugin",
        "A pod counts under every plugin that refused it some node.",
        {"{{plugin}}": f"sum by (plugin) ({refused})"},
        width=12,
    ).no_value("None")
    yield graph(
        "Oldest pending pod by reason",
        "Since the leading replica first saw the pod.",
        {"{{reason}}": gauge(OLDEST, POLICY, NOT_GATED, by="reason")},
        "s",
        width=12,
    )


def gangs():
    yield graph(
        "Waiting gangs",
        "Each gang counts once. Incomplete gangs lack members, and the others lack room.",
        {"{{reason}}": f"sum by (reason) ({gauge('stowage_waiting_gangs', POLICY, by='policy, reason')})"},
        stacked=True,
    )
    yield graph(
        "Oldest waiting gang by reason",
        "Since the leading replica first saw one of its members.",
        {"{{reason}}": gauge("stowage_oldest_waiting_gang_age_seconds", POLICY, by="reason")},
        "s",
    )
    yield graph(
        "GPUs kept idle for gangs",
        "Free GPUs and other devices that other pods may not take, because a waiting gang is promised them.",
        {"{{resource}}": gauge("stowage_resource_idle_for_gangs", by="resource")},
    ).no_value("None")


def errors():
    yield graph(
        "API errors",
        "Failed requests of all replicas, other than 404 and 409. Code 0 means that no answer came.",
        {"{{verb}} {{resource}} {{code}}": api_errors()},
    ).no_value("None")
    yield graph(
        "Faults and conflicts",
        "Bugs met, and room or devices that another scheduler gave away at the same moment.",
        {
            "internal errors": increase("stowage_internal_errors_total"),
            "overfilled nodes": increase("stowage_node_overfills_total"),
            "device conflicts": increase("stowage_device_conflicts_total"),
            "devices held twice": gauge("stowage_devices_contested"),
        },
    )
    yield graph(
        "Held nodes",
        "Nodes that have Stowage's taint, which keeps other schedulers off them.",
        {"{{purpose}}": gauge("stowage_held_nodes", by="purpose")},
    )
    yield graph(
        "Giving way to other schedulers",
        "Pods that let another scheduler's go first, by what became of their room, and writes of the taint.",
        {
            "room: {{result}}": increase("stowage_gave_way_total", by="result"),
            "taint: {{result}}": increase("stowage_hold_writes_total", by="result"),
        },
    )
    yield graph(
        "Events",
        "Events wait behind bindings. A dropped Event changes no placement.",
        {
            "queued": gauge("stowage_events_queued"),
            "dropped: {{reason}}": increase("stowage_events_dropped_total", by="reason"),
        },
    )


def replicas():
    leader = f"{gauge('stowage_leader', by='instance')} == 1"
    yield timeline("Leading replica", "A gap is a time with no leader.", "{{instance}}", leader, 8)
    yield graph(
        "CPU",
        "Cores. Scheduling uses one at most.",
        {"{{instance}}": rate("process_cpu_seconds_total", by="instance")},
    )
    yield graph(
        "Memory",
        "Resident memory. A standby holds the same caches as the leader.",
        {"{{instance}}": gauge("process_resident_memory_bytes", by="instance")},
        "bytes",
    )


def strategy():
    yield timeline(
        "Strategy in force", "As the leader applies it, for each policy.", STRATEGY_LEGEND, STRATEGY, 12
    )
    yield graph(
        "Requested $resource on nodes in use, by strategy",
        "Of the whole cluster. The line changes colour at a switch, and rises as pods are packed.",
        {STRATEGY_LEGEND: under_each_strategy(fill(RESOURCE))},
        "percentunit",
        width=12,
    )
    note = "Of the whole cluster, at the last moment in the time range at which each strategy was in force."
    for title, expr, unit in (
        ("requested $resource on nodes in use", fill(RESOURCE), "percentunit"),
        ("nodes in use", gauge("stowage_nodes", IN_USE), "short"),
        ("empty nodes", gauge("stowage_nodes", 'state="empty"'), "short"),
    ):
        yield last_values(
            f"Before and after: {title}", note, STRATEGY_LEGEND, under_each_strategy(expr), unit
        )


def nodes():
    yield heatmap(
        "Nodes by requested $resource",
        "Packing gathers nodes at the top and the bottom. Spreading keeps them in one band.",
        gauge("stowage_node_utilization_ratio_bucket", RESOURCE, by="le"),
        "percentunit",
        width=12,
    )
    yield graph(
        "Empty nodes and nodes in use",
        "A node with only DaemonSet, static or terminating pods is empty: an autoscaler could remove it.",
        {"{{state}}": gauge("stowage_nodes", by="state")},
        width=12,
        stacked=True,
    )
    yield graph(
        "Requested share of the nodes in use",
        "Requests of every scheduler's pods, not measured use.",
        {"{{resource}}": fill(by="resource")},
        "percentunit",
        width=12,
    )
    stranded = gauge("stowage_resource_stranded", by="resource")
    offered, requested = (
        gauge(f"stowage_resource_{amount}", by="resource, state") for amount in ("allocatable", "requested")
    )
    free = f"sum by (resource) ({offered} - {requested}) and on (resource) {stranded}"
    yield graph(
        "Stranded GPUs and other extended resources",
        "Free units that the workload's pods cannot use, for want of CPU, memory or enough on one node.",
        {"{{resource}} stranded": stranded, "{{resource}} free": free},
        width=12,
    ).no_value("No node offers any")


def consolidation():
    yield graph(
        "What could still be freed",
        "For an hour, by moving the policy's pods. It is worked out while consolidation is off too.",
        {"{{policy}}": gauge("stowage_freeable_hourly_cost", POLICY, by="policy")},
    )
    yield graph(
        "What keeps nodes in use",
        "What those nodes cost for an hour, by reason. The policy's status names the objects.",
        {"{{policy}}: {{reason}}": gauge("stowage_blocked_hourly_cost", POLICY, by="policy, reason")},
    ).no_value("None")
    yield graph(
        "Freed cost",
        "What removing the nodes that were emptied in each interval saves for an hour.",
        {"freed": increase("stowage_freed_hourly_cost_total")},
    )
    yield graph(
        "Moves",
        "Those that ended in each interval, by result, and those that have not.",
        {
            "{{result}}": increase("stowage_moves_total", by="result"),
            "under way": gauge("stowage_moves_under_way"),
            "stuck": gauge("stowage_stuck_moves"),
        },
        width=12,
    )
    yield graph(
        "Nodes to give back",
        "An emptied node saves nothing until an autoscaler removes it.",
        {
            "freeable: {{policy}}": gauge("stowage_freeable_nodes", POLICY, by="policy"),
            "{{purpose}}": gauge("stowage_held_nodes", 'purpose=~"emptying|emptied"', by="purpose"),
            "newly emptied": increase("stowage_emptied_nodes_total"),
        },
        width=12,
    )


def preemption():
    yield graph(
        "Preemptions",
        "Under all policies. An attempt that finds no victims evicts nothing.",
        {
            "attempts": increase("scheduler_preemption_attempts_total"),
            "preemptions": increase("scheduler_preemption_victims_count"),
            "pods evicted": increase("scheduler_preemption_victims_sum"),
        },
        width=12,
    )
    yield graph(
        "Preemptions that made no room",
        "forbidden: no right to delete pods. refused: by admission. refilled: by another scheduler.",
        {"{{reason}}": increase("stowage_preemption_failures_total", by="reason")},
        width=12,
    )


def scores():
    total, count = (rate(f"{SCORE}_{part}", POLICY, PLUGIN, by="plugin") for part in ("sum", "count"))
    yield graph(
        "Mean score of the chosen node",
        "From 0 to 100, before weights. The strategy's score is NodeResourcesFit.",
        {"{{plugin}}": f"{total} / ({count} > 0)"},
        width=24,
    ).max(100)
    by_score = increase(f"{SCORE}_bucket", POLICY, PLUGIN, by="le")
    yield (
        heatmap("Scores: $plugin", "Pods by the score that this plugin gave their node.", by_score)
        .repeat("plugin")
        .repeat_direction("h")
        .max_per_row(3)
    )


def switches():
    """A mark on every graph where a policy that was there before has a new strategy."""
    info = select("stowage_policy_info", POLICY)
    before = f"max by (policy, strategy) ({info} offset $__interval)"
    return (
        AnnotationQuery()
        .name("Strategy switches")
        .datasource(DATA_SOURCE)
        .enable(True)
        .icon_color("orange")
        .expr(f"({STRATEGY} unless {before}) and on (policy) {before}")
        .step("1m")
        .title_format("{{policy}} switched to {{strategy}}")
    )


def dashboard(name, rows, *variables):
    link = DashboardLink("Stowage").type(DashboardLinkType.DASHBOARDS).tags(["stowage"])
    board = (
        Dashboard(f"Stowage / {name}")
        .uid(f"stowage-{name.lower()}")
        .tags(["stowage"])
        .time("now-3h", "now")
        .refresh("1m")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .link(link.keep_time(True).include_vars(True))
        .annotation(switches())
        .with_variable(DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(variable("policy", select("stowage_policy_valid")).all_value(".+"))
    )
    for each in variables:
        board.with_variable(each)
    for title, panels in rows.items():
        board.with_row(Row(title))
        for panel in panels:
            board.with_panel(panel)
    built = board.build()
    for index, panel in enumerate(built.panels, 1):
        panel.id_val = index
    return built


def files():
    health = {
        "Now": health_now(),
        "Throughput and latency": throughput(),
        "Pending pods": pending(),
        "Gangs": gangs(),
        "Errors": errors(),
        "Replicas": replicas(),
    }
    placement = {
        "Strategy": strategy(),
        "Nodes": nodes(),
        "Consolidation": consolidation(),
        "Preemption": preemption(),
        "Scores": scores(),
    }
    resource = variable("resource", select("stowage_resource_allocatable"), default="cpu")
    plugin = variable("plugin", select(f"{SCORE}_count", POLICY))
    boards = dashboard("Health", health), dashboard("Placement", placement, resource, plugin)
    encode = JSONEncoder(indent=2, sort_keys=True).encode
    return {CHART / "files" / f"{board.uid}.json": encode(board) + "\n" for board in boards}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
