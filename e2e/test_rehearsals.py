"""In a burst of preemptors, dry runs are skipped only where the real API server has no guard on deletions."""

import json
from contextlib import contextmanager

import pytest

from stowage.engine.preemption.slots import MAX_EVICTING
from stowage.model.admission import KINDS
from testbed import ApiError, Operator, node, pod, wait_for
from testbed.proxy import Proxy, listing

ADMISSION = "admissionregistration.k8s.io/v1"
RULE = {"apiGroups": [""], "apiVersions": ["*"], "operations": ["DELETE"], "resources": ["pods"]}
BURST = 3 * MAX_EVICTING
LOOKS = listing(*(kind.plural for kind in KINDS))


@pytest.fixture
def cluster(private_cluster):
    yield private_cluster
    private_cluster.reset()


def is_refused(api, method, path, body=None):
    try:
        api.request(method, path, body, dryRun="All")
    except ApiError as error:
        return error.status != 404
    return False


@contextmanager
def guard(cluster, kind, rule):
    """Refuses what the rule covers, for objects labelled `keep`. A webhook's server cannot be reached."""
    api, selector = cluster.api, {"objectSelector": {"matchLabels": {"keep": "yes"}}}
    rules = [rule, RULE | {"operations": ["CREATE"], "resources": ["configmaps"]}]
    if kind.name == "ValidatingAdmissionPolicy":
        spec = {
            "matchConstraints": {"resourceRules": rules, **selector},
            "validations": [{"expression": "false"}],
        }
        binding = {"policyName": "guard", "validationActions": ["Deny"]}
        parts = {kind.name: {"spec": spec}, "ValidatingAdmissionPolicyBinding": {"spec": binding}}
    else:
        webhook = {"name": "guard.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"]}
        webhook |= {"clientConfig": {"url": f"{cluster.server}/no-webhook"}, "rules": rules, **selector}
        parts = {kind.name: {"webhooks": [webhook]}}

    def is_in_force():
        probe = {"metadata": {"name": "probe", "labels": {"keep": "yes"}}}
        return is_refused(api, "POST", api.path("ConfigMap", namespace="default"), probe)

    head = {"apiVersion": ADMISSION, "metadata": {"name": "guard"}}
    stored, *_ = [api.create({**head, "kind": name, **fields}) for name, fields in parts.items()]
    try:
        wait_for(is_in_force, "the guard to be in force")
        yield kind.decode(json.dumps(stored).encode())
    finally:
        for name in parts:
            api.delete(name, "guard")
        wait_for(lambda: not is_in_force(), "the guard to be lifted")


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        *((kind, {}) for kind in KINDS),
        *((KINDS[0], {"resources": [each]}) for each in ("*", "*/*", "pods/*", "pods/eviction", "nodes")),
        *((KINDS[0], {"apiGroups": [each]}) for each in ("*", "apps")),
        *((KINDS[0], {"operations": [each]}) for each in ("*", "UPDATE")),
    ],
    ids=lambda each: getattr(each, "name", None) or json.dumps(each),
)
def test_a_rule_guards_pods_exactly_if_the_api_server_applies_it(api, cluster, kind, change):
    api.create(pod("kept", labels={"keep": "yes"}))
    with guard(cluster, kind, RULE | change) as record:
        assert record.guards_pods == is_refused(api, "DELETE", api.path("Pod", "kept", "default"))


def is_version(request):
    return request.path == "/version"


def is_deletion(request):
    return request.method == "DELETE" and b"dryRun" not in request.body


@contextmanager
def burst(cluster, proxy):
    """Each preemptor needs both pods of one node. Evictions begin once admission has been looked at.

    One of the two is labelled `keep`, except on the nodes that are evicted from first.
    """
    api = cluster.api
    api.create({"kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 100})
    api.create({"kind": "PriorityClass", "metadata": {"name": "middling"}, "value": 50})
    for name in (f"{number:02}" for number in range(BURST)):
        here, keep = {"pool": name}, {"keep": "yes" if int(name) >= MAX_EVICTING else "no"}
        api.create_all(
            [
                node(f"n{name}", 2, labels=here),
                pod(f"low-{name}", 1, nodeName=f"n{name}"),
                pod(f"kept-{name}", 1, nodeName=f"n{name}", priorityClassName="middling", labels=keep),
                pod(f"urgent-{name}", 2, priorityClassName="urgent", nodeSelector=here),
            ]
        )
    with proxy.hold(lambda each: each.method == "DELETE") as held, Operator(cluster, server=proxy.url):
        wait_for(lambda: len(proxy.seen(LOOKS)) >= len(KINDS), "a look at admission")
        held.lift()
        yield


@pytest.mark.parametrize("unknown", [None, LOOKS, is_version], ids=["unguarded", "no list", "no version"])
def test_a_burst_skips_dry_runs_only_if_it_is_known_to_be_unguarded(cluster, unknown):
    with Proxy(cluster) as proxy:
        if unknown:
            proxy.refuse(unknown, 403)
        with burst(cluster, proxy):
            wait_for(lambda: len(proxy.seen(is_deletion)) >= 2 * BURST, "every victim to be deleted")
        rehearsed = {each.path for each in proxy.seen(lambda each: b"dryRun" in each.body)}
    # The pod that is deleted second is always rehearsed, unless that is skipped.
    skipped = BURST - sum("/kept-" in path for path in rehearsed)
    assert (skipped == 0) if unknown else (skipped > 0)


def test_a_guarded_burst_evicts_nobody_by_halves(api, cluster):
    def refused():
        return sum("could not be evicted" in json.dumps(each["status"]) for each in api.list("Pod"))

    with Proxy(cluster) as proxy, guard(cluster, KINDS[2], RULE), burst(cluster, proxy):
        wait_for(lambda: refused() == BURST - MAX_EVICTING, "the later preemptors to be refused")
        assert all(int(each.path[-2:]) < MAX_EVICTING for each in proxy.seen(is_deletion))
