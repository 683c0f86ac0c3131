"""`stowage plan`, and what `stowage simulate` shares with it: the rules, the costs and the prices."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import clusters
from testbed import node, pod, policy
from tests.offline.manifests import GPU, devices, owned, served, thing
from tests.planning.builders import anchor, budget, nodes, service

TYPE, POOL = "node.kubernetes.io/instance-type", "karpenter.sh/nodepool"
PRICES = [
    {"instanceType": "big", "hourly": 2},
    {"instanceType": "big", "capacityType": "spot", "hourly": 0.5},
    {"instanceType": "small", "hourly": 1},
]


def sample(name):
    return [(Path(__file__).parent / "inputs" / f"{name}.yaml").read_text()]


def fleet():
    """One pod a node, and room for all of them on any node."""
    labels = {
        "dear": {TYPE: "big", POOL: "general"},
        "spot": {TYPE: "big", POOL: "general", "karpenter.sh/capacity-type": "spot"},
        "little": {TYPE: "small", POOL: "web"},
    }
    machines = [node(name, "4" if name == "little" else "16", labels=each) for name, each in labels.items()]
    return [*machines, *(each for name in labels for each in service(f"on-{name}", [name]))]


@pytest.mark.parametrize(("name", "reason"), [("budget-allows-none", "budget"), ("running-jobs", "job")])
def test_nothing_is_claimed_from_pods_that_may_not_move(plan, simulate, name, reason):
    result = plan.json(sample(name))
    assert (result["moves"], result["saving"]["monthly"]) == ([], 0)
    assert [each["reason"] for each in result["blockers"]] == [reason]
    repacked = simulate.json(sample(name), "--repack", "--compare")
    assert set(repacked["staying"].values()) == {reason}
    assert not any(run["moved"] for run in repacked["runs"])
    assert "frees" not in simulate.run(sample(name), "--repack", "--compare").stdout


def test_trading_small_nodes_for_a_large_one_is_a_loss(plan, simulate):
    objects = sample("frees-small-starts-big")
    assert plan.json(objects)["moves"] == []
    out = simulate.run(objects, "--repack", "--compare").stdout
    assert "LeastAllocated is a loss" in out
    assert "frees" not in out


def test_a_pod_that_fits_nowhere_else_stays_and_the_rest_is_packed(plan, simulate):
    result = plan.json(sample("cordoned"))
    assert len(result["freed"]) == 5
    assert "old" in result["staying"]
    out = simulate.run(sample("cordoned"), "--repack", "--compare").stdout
    assert "\nMostAllocated frees 5 nodes" in out


def test_every_running_pod_still_has_a_node(plan, simulate):
    assert plan.json(sample("already-tight"))["moves"] == []
    for run in simulate.json(sample("already-tight"), "--repack", "--compare")["runs"]:
        assert run["unplaced"] == {}
        assert all(run["placements"].values())
        assert run["resources"]["cpu"]["requested"] == 60_000


def test_a_repack_saves_nothing_by_sending_pods_to_a_virtual_node(simulate):
    virtual = node("virtual", "1000", "4Ti", labels={"type": "virtual-kubelet"})
    objects = [node("a"), virtual, *service("web", "aa")]
    result = simulate.json(objects, "--repack", "--compare")
    assert {run["monthlyCost"] for run in result["runs"]} == {result["today"]["monthlyCost"]}
    assert not any(run["moved"] for run in result["runs"])


def test_an_estimate_says_that_it_overprices_spot_nodes(plan):
    assert "no discount for spot nodes" in " ".join(plan.run(fleet()).stdout.split())


def test_without_prices_the_cost_is_labelled_an_estimate(plan):
    result = plan.json(fleet())
    assert (sorted(result["freed"]), result["estimated"]) == (["dear", "spot"], True)
    assert result["saving"]["monthly"] == pytest.approx(2 * (16 * 0.032 + 16 * 0.004) * 730)
    assert plan.run(fleet()).stdout.startswith(
        "Move 2 pods, free 2 of 3 nodes, and save $841 a month (estimated)."
    )


@pytest.mark.parametrize("where", ["list", "key", "policy", "policy file"])
def test_prices_decide_which_nodes_go(plan, where):
    objects, arguments = {
        "list": ([], ["--prices", plan.file(PRICES)]),
        "key": ([], ["--prices", plan.file({"prices": PRICES})]),
        "policy": ([policy(prices=PRICES)], []),
        "policy file": ([], ["--policy", plan.file(policy("mine", prices=PRICES))]),
    }[where]
    result = plan.json([*fleet(), *objects], *arguments)
    assert (result["saving"], result["estimated"]) == ({"hourly": 3, "monthly": 2190}, False)

    def shares(key):
        return [(each["name"], each["freed"], each["monthlySaving"]) for each in result[key]]

    assert shares("byNodePool") == [("general", ["dear"], 1460), ("web", ["little"], 730)]
    assert shares("byInstanceType") == [
        ("big", ["dear"], 1460),
        ("small", ["little"], 730),
        ("big (spot)", [], 0),
    ]


def test_prices_may_be_spelt_as_clouds_spell_them(plan):
    text = (
        "\ufeff---\r\n- {instanceType: big, capacityType: ON_DEMAND, hourly: '2.000'}\r\n"
        "---\r\n- {instanceType: big, capacityType: Spot, hourly: 5e-1}\r\n"
        "- {instanceType: small, hourly: 1}\r\n"
    )
    assert plan.json(fleet(), "--prices", plan.file(text)) == plan.json(
        fleet(), "--prices", plan.file(PRICES)
    )


def test_simulate_takes_the_same_prices(simulate):
    result = simulate.json(fleet(), "--prices", simulate.file(PRICES))
    assert (result["today"]["monthlyCost"], result["estimated"]) == (3.5 * 730, False)


def test_nodes_without_a_price_are_named(plan):
    result = plan.run(fleet(), "--prices", plan.file(PRICES[:2]))
    assert "instance type small have no price" in result.stderr
    out = result.stdout
    assert "(partly estimated)" in out
    assert "1 node with no price (small)" in out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- {instanceType: big, hourly: '1,5'}", "prices[0].hourly: should be a valid number (found '1,5')"),
        ("- {instanceType: big, hourly: -1}", "prices[0].hourly: should be greater than or equal to 0"),
        ("- {instanceType: big, hourly: nan}", "prices[0].hourly"),
        ("- {instanceType: big, price: 1}", "prices[0].price: unknown field"),
        ("- {instanceType: big, hourly: 1}\n- {instanceType: big, hourly: 2}", "big has two prices, 1 and 2"),
        ("big: 1", "expected a list of prices"),
        ("# nothing yet", "holds no prices"),
        (json.dumps(policy()), "Give a policy with --policy"),
    ],
)
def test_a_bad_price_file_is_refused_with_the_cause(plan, text, cause):
    assert cause in plan.run(fleet(), "--prices", plan.file(text), status=1).stderr


def test_blockers_are_ranked_by_what_they_cost(plan):
    job = owned(pod("train-0", nodeName="d"), "Job", "train")
    objects = [*nodes("abcd"), *service("db", "abc"), budget("db", "db", 0), job]
    first, second = plan.json(objects)["blockers"]
    assert (first["object"], first["nodes"]) == ("PodDisruptionBudget default/db", ["a", "b", "c"])
    assert (first["monthlyCost"], second["monthlyCost"]) == (840.96, 280.32)
    assert "holds 3 nodes  PodDisruptionBudget default/db allows no disruption." in plan.run(objects).stdout


def test_a_node_with_many_blockers_shows_one_and_each_workload_left_out_is_named(plan):
    objects = [node("a"), *(each for name in ("cart", "db", "web") for each in service(name, "a"))]
    out = " ".join(plan.run(objects, "-n", "elsewhere").stdout.split())
    assert "Deployment default/cart is not among the workloads to move. And 2 more blockers." in out
    assert out.count("Deployment default/web is not among") == 1


def test_devices_from_claims_are_gathered(plan, tmp_path):
    def holding(name, home):
        *owners, replica = service(
            name, home, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
        )
        replica["status"]["resourceClaimStatuses"] = [{"name": "gpu", "resourceClaimName": name}]
        result = {"request": "one", "driver": "gpu.example.com", "pool": home, "device": "gpu-0"}
        on_home = {
            "nodeSelectorTerms": [
                {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [home]}]}
            ]
        }
        status = {
            "allocation": {"devices": {"results": [result]}, "nodeSelector": on_home},
            "reservedFor": [{"resource": "pods", "name": f"{name}-0", "uid": f"uid-{name}-0"}],
        }
        held = thing(
            "ResourceClaim", name, "resource.k8s.io/v1", spec=template["spec"]["spec"], status=status
        )
        return [*owners, served(replica), owned(held, "Pod", f"{name}-0")]

    device_class, template, _ = devices("a", 2)
    objects = [*nodes("abc"), device_class, template, *(devices(name, 2)[2] for name in "abc")]
    objects += [each for name in "abc" for each in holding(f"model-{name}", name)]
    assert len(plan.json(objects, "--html", str(tmp_path / "plan.html"))["freed"]) == 1


def test_pods_of_other_schedulers_move_and_are_counted(plan):
    theirs = service("theirs", "bc", scheduler="default-scheduler")
    objects = [*nodes("abc"), anchor("a"), *theirs]
    result = plan.json(objects)
    assert (len(result["moves"]), result["pods"], result["notOptedIn"]) == (1, 3, 2)
    assert "Not opted in yet: 2 of 3 pods, and 1 of those that move." in plan.run(objects).stdout


def test_the_options_that_limit_a_plan(plan):
    def freed(*arguments):
        return sorted(plan.json(fleet(), *arguments)["freed"])

    assert freed("-l", "app=on-spot") == ["spot"]
    assert freed("-n", "elsewhere") == []
    assert freed("--node-selector", f"{POOL}=web") == ["little"]
    assert len(freed("--max-nodes", "1")) == 1
    assert freed("--headroom", "85%") == freed("--headroom", "85") != freed()
    assert "write 10% or 0.1%" in plan.run(fleet(), "--headroom", "0.1", status=2).stderr
    assert "from 0 to below 100" in plan.run(fleet(), "--headroom", "nan", status=2).stderr


def test_compare_leaves_out_resources_that_no_pod_asks_for(simulate):
    objects = [node("a", resources={GPU: 1, "example.com/nic": 9}), pod("train", resources={GPU: 2})]
    out = simulate.run(objects, "--compare").stdout
    assert f"{GPU} idle" in out
    assert "example.com/nic" not in out


def test_notes_of_one_kind_take_one_line(simulate):
    notes = simulate.run([{"kind": "List", "items": clusters.load("night-1")}]).stderr.splitlines()
    assert len(notes) == 1
    assert notes[0].endswith("no rollout is played. The same goes for 240 more.")


def test_the_page_is_self_contained_and_users_words_stay_text(plan, tmp_path):
    hostile, page = '"><script>\x1b[31m', tmp_path / "plan.html"
    objects = [
        node(hostile, labels={TYPE: hostile, POOL: hostile}),
        node("b"),
        anchor("b"),
        *service("web", [hostile]),
    ]
    assert "\x1b" not in plan.run(objects, "--html", str(page)).stdout
    html = page.read_text()
    assert html.count("<a title=") == 2 * 2
    assert "<td>default/web-0</td>" in html
    assert not any(mark in html for mark in ("<script", "src=", "href=", "url(", "@import"))


def test_the_plan_does_not_depend_on_the_hash_seed():
    command = [sys.executable, "-c", "from stowage.cli.main import main; main()", "plan", "-o", "json"]
    first, second = (
        subprocess.check_output(
            [*command, "-f", clusters.path("night-1")], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
