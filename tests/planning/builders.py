"""Running services, and the planner on an engine that is driven by hand."""

from stowage.engine.planning.plan import Options
from stowage.model.policy import DEFAULT_SPEC
from stowage.offline.savings import make_plan
from testbed import node, pod
from tests.offline.manifests import ZONE, meta, owned, thing

HOSTNAME = "kubernetes.io/hostname"
POLICIES = {"stowage": DEFAULT_SPEC}


def nodes(names, cpu="8", memory="32Gi", zone=None, **fields):
    return [node(name, cpu, memory, labels={ZONE: zone} if zone else {}, **fields) for name in names]


def service(name, homes, cpu="1", kind="Deployment", spec=None, status=None, **pod_fields):
    """A workload with a Ready pod on each of `homes`. Its pods come last, and are called NAME-0 and so on."""
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod(name, cpu, **pod_fields)["spec"]}
    stated = {"replicas": len(homes), "selector": {"matchLabels": labels}, "template": template}

    def workload(kind, **fields):
        return meta(thing(kind, name, "apps/v1", **fields), namespace="default")

    owners = [workload(kind, spec=stated | (spec or {}), status=status or {})]
    if kind == "Deployment":
        owners.append(owned(workload("ReplicaSet", spec=stated), "Deployment", name))
    pods = [
        owned(
            pod(f"{name}-{index}", cpu, labels=labels, nodeName=home, **pod_fields), owners[-1]["kind"], name
        )
        | readiness(True)
        for index, home in enumerate(homes)
    ]
    return [*owners, *pods]


def readiness(ready):
    return {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}}


def anchor(home, cpu="1"):
    """A pod that keeps its node in use, as it has no controller."""
    return pod(f"anchor-{home}", cpu, nodeName=home)


def budget(name, app, allowed):
    spec, status = {"selector": {"matchLabels": {"app": app}}}, {"disruptionsAllowed": allowed}
    return meta(
        thing("PodDisruptionBudget", name, "policy/v1", spec=spec, status=status), namespace="default"
    )


def quota(hard, used, **spec):
    made = thing("ResourceQuota", "team", spec={"hard": hard, **spec}, status={"hard": hard, "used": used})
    return meta(made, namespace="default")


def spread(app, max_skew=1):
    stated = {"maxSkew": max_skew, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [stated | {"labelSelector": {"matchLabels": {"app": app}}}]}


def required(side, app, key):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {side: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def plan_of(rig, **options):
    return make_plan(rig.engine.cluster, Options(POLICIES, **options), lambda progress: None)
