"""The stand-in kubelets, which other tests trust to notice an overfilled node."""

from testbed import Kubelets, condition, node, pod, wait_for


def status(api, name):
    return api.get("Pod", name)["status"]


def is_ready(api, name):
    return condition(api.get("Pod", name), "Ready").get("status") == "True"


def test_pods_start_are_rejected_and_go(api):
    api.create(node("a", cpu=4))
    with Kubelets(api, ready_after=0.01, stop_after=None) as kubelets:
        api.create(pod("first", 3, nodeName="a"))
        wait_for(lambda: is_ready(api, "first"))
        api.delete("Pod", "first", grace=30)
        api.create(pod("early", 2, nodeName="a"))  # A terminating pod still takes its room.
        assert wait_for(lambda: status(api, "early").get("reason")) == "OutOfcpu"
        api.delete("Pod", "first")
        kubelets.stop_after = 0
        api.create(pod("second", 4, nodeName="a"))
        wait_for(lambda: is_ready(api, "second"))
        api.delete("Pod", "second", grace=30)
        wait_for(lambda: not api.find("Pod", "second"))
    assert [each["metadata"]["name"] for each in kubelets.rejected] == ["early"]


def test_chosen_pods_never_become_ready_or_succeed(api):
    def only(name):
        return lambda each: 0 if each["metadata"]["name"] == name else None

    api.create(node("a"))
    with Kubelets(api, ready_after=only("web"), succeed_after=only("job")):
        for name in "broken", "job", "web":
            api.create(pod(name, 1, nodeName="a"))
        wait_for(lambda: is_ready(api, "web") and status(api, "job")["phase"] == "Succeeded")
        wait_for(lambda: status(api, "broken")["phase"] == "Running")
        assert not is_ready(api, "broken")
