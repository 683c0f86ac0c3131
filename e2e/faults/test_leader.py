"""Never two leaders, and a new one knows all that the last one did."""

import signal
import sys
import time
from datetime import UTC, datetime

from testbed import apply_policy, node, pod, policy, wait_bound, wait_event, wait_for, wait_refused
from testbed.proxy import binding, lease, listing, watch, write

SHORT = 6
SHORT_LEASE = f"--lease-duration={SHORT}"


def holder(api):
    found = api.find("Lease", "stowage", "stowage-system")
    return found and found["spec"].get("holderIdentity")


def identity(replica):
    return replica.wait_line("starting")["identity"]


def give_lease(api, to, name="stowage", namespace="stowage-system", seconds=3600):
    renewed = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": to, "leaseDurationSeconds": seconds, "renewTime": renewed}
    metadata = {"name": name, "namespace": namespace}
    api.apply({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec})


def wait_lease_requests(proxy, count):
    """Lets time pass by the replica's own clock."""
    before = len(proxy.seen(lease))
    wait_for(lambda: len(proxy.seen(lease)) >= before + count, "requests for the Lease")


def whole_list(plural):
    return lambda request: listing(plural)(request) and request.query["limit"] != "1"


def bound(api):
    return {each["metadata"]["name"] for each in api.list("Pod") if "nodeName" in each["spec"]}


def test_a_warm_standby_writes_nothing_and_takes_over_a_released_lease(api, start):
    give_lease(api, "kube-scheduler-0", "kube-scheduler", "kube-system")
    api.create(node("a"))
    leader = start()
    standby = start(own_proxy=True)
    first = api.create(pod("first"))
    wait_event(api, first, "Scheduled")
    apply_policy(api, policy())
    assert holder(api) == identity(leader) != identity(standby)
    assert api.get("Lease", "stowage", "stowage-system")["spec"]["leaseDurationSeconds"] == 15
    assert (leader.leads(), standby.leads(), standby.ready()) == (True, False, True)
    assert "scheduler_pending_pods{" not in standby.metrics().text
    assert [request for request in standby.proxy.requests if request.method != "GET"] == []

    with standby.proxy.hold(lease):
        assert leader.stop() == 0
        assert not holder(api)
    api.create(pod("second"))

    assert wait_bound(api, "second") == "a"
    assert holder(api) == identity(standby)
    assert len(standby.proxy.seen(listing("nodes"))) == 1
    assert standby.lines("policy applied") == [], "a status that is right is not written again"
    assert api.get("Lease", "kube-scheduler", "kube-system")["spec"]["holderIdentity"] == "kube-scheduler-0"


def test_sigterm_waits_for_bindings_and_sends_their_events(api, start, proxy):
    api.create(node("a"))
    leader = start()
    with proxy.hold(binding()) as held:
        early = api.create(pod("early"))
        held.wait()
        leader.signal(signal.SIGTERM)
        leader.wait_problem("stopping")
        api.create(pod("late"))
        wait_lease_requests(proxy, 1)
        assert holder(api) == identity(leader)

    assert leader.wait() == 0
    assert (bound(api), holder(api)) == ({"early"}, "")
    wait_event(api, early, "Scheduled")


def test_a_binding_of_unknown_fate_keeps_the_lease_from_being_released(api, start, proxy):
    api.create(node("a"))
    leader = start()
    lost = proxy.drop(binding())
    api.create(pod("web"))
    lost.wait()
    assert leader.stop() == 0
    assert holder(api) == identity(leader)


def test_a_killed_leader_is_replaced_only_after_its_lease_with_its_writes_and_policy_known(api, start):
    api.create_all([node("a", cpu=4), node("b", cpu=4), node("c", cpu=4)])
    leader = start(SHORT_LEASE)
    standby = start(own_proxy=True)
    standby.proxy.silence(watch("pods", "schedulingpolicies"))
    apply_policy(api, policy(strategy="MostAllocated", weights={"NodeResourcesFit": 100}))
    api.create(pod("first", cpu=3))
    full = wait_bound(api, "first")
    leader.kill()
    api.create(pod("second", cpu=3, nodeSelector={"kubernetes.io/hostname": full}))
    api.create(pod("third", cpu=1))

    wait_refused(api, "second", "Insufficient cpu")
    assert wait_bound(api, "third") == full

    def renewals(replica):
        return [each.time for each in replica.proxy.seen(lease) if each.method == "PUT" and each.status]

    assert renewals(standby)[0] - renewals(leader)[-1] >= SHORT


def test_a_new_leader_passes_a_barrier_for_each_kind_that_is_written(api, start, proxy):
    api.create(node("a"))
    give_lease(api, "another")
    replica = start(SHORT_LEASE)
    kinds = ["pods", "persistentvolumeclaims", "resourceclaims", "persistentvolumes"]
    proxy.silence(watch(*kinds))
    barriers = [proxy.hold(whole_list(kind)) for kind in kinds]
    api.create(pod("web"))
    give_lease(api, "")
    for barrier in barriers:
        barrier.wait()
        wait_lease_requests(proxy, 1)
        assert holder(api) == identity(replica)
        assert not replica.leads()
        assert proxy.seen(write) == []
        barrier.lift()
    wait_bound(api, "web")

    give_lease(api, "another")
    replica.wait_line("the Lease is lost")
    assert (replica.leads(), holder(api)) == (False, "another")


def test_a_leader_frozen_in_a_burst_sends_nothing_when_thawed(api, start, proxy):
    api.create(node("a", cpu=60))
    api.create_all(pod(f"web-{number}", cpu=1) for number in range(100))
    held = proxy.silence(binding())
    frozen = start(SHORT_LEASE)
    held.wait(32)
    frozen.signal(signal.SIGSTOP)
    standby = start(own_proxy=True)
    held.lift()  # Its replies wait in its sockets, so that it wakes with room to send more.
    standby.wait_leading()
    wait_for(lambda: len(bound(api)) == 60, "the node to be full")
    sent, stood_by = len(proxy.seen(write)), len(frozen.lines("standing by"))

    frozen.signal(signal.SIGCONT)
    frozen.wait_line("standing by", stood_by + 2)  # Once as it loses the Lease, and once with fresh caches.

    assert len(proxy.seen(write)) == sent
    assert len(bound(api)) == 60
    assert (frozen.ready(), frozen.leads(), holder(api)) == (True, False, identity(standby))


def test_a_leader_cut_off_from_its_lease_stops_in_time_and_comes_back(api, start, proxy):
    api.create(node("a", pods=1000))
    leader = start(SHORT_LEASE)
    with proxy.hold(lease):
        made = 0
        while not leader.lines("the Lease is lost"):
            api.create(pod(f"web-{made}"))
            made += 1
            time.sleep(0.05)
        api.create(pod("last"))
        wait_for(lambda: leader.lines("standing by")[1:], "the replica to stand by")
        renewed = max(each.time for each in proxy.seen(lease) if each.method == "PUT" and each.status)
        writes = proxy.seen(write)
        assert writes
        for each in writes:
            assert each.time < renewed + SHORT
            assert 0 < float(each.query["timeout"].removesuffix("s")) <= SHORT
        assert "last" not in bound(api)
    wait_bound(api, "last")


def test_deleting_the_lease_makes_no_second_leader(api, start, proxy):
    give_lease(api, "another")
    standby = start(SHORT_LEASE)
    standby.wait_line("standing by")
    deleted = time.monotonic()
    api.delete("Lease", "stowage", "stowage-system")
    standby.wait_leading()
    assert next(each.time for each in proxy.seen(lease) if each.method == "PUT") >= deleted + SHORT

    api.delete("Lease", "stowage", "stowage-system")
    wait_for(lambda: holder(api) == identity(standby), "the leader to make its Lease again")
    assert standby.lines("the Lease is lost") == []


def test_a_start_that_outlasts_the_lease_does_not_lose_it(api, cluster, start):
    script = cluster.new_file("stowage")
    script.write_text(
        f"#!{sys.executable}\n"
        "import sys, time\n"
        "sys.addaudithook(lambda event, args: event == 'import' and args[0] == 'numpy' and time.sleep(5))\n"
        "from stowage.cli.main import main\n"
        "main()\n"
    )
    script.chmod(0o700)
    api.create_all([node("a"), pod("web")])
    replica = start("--lease-duration=6", executable=script)
    assert wait_bound(api, "web") == "a"
    assert replica.lines("standing by") == []
