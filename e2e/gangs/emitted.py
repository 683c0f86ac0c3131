"""What each operator creates for the recipes in examples/gangs, as far as it bears on scheduling.

The operators themselves are not run here. Each function follows the source file that it names, and the Jobs
and StatefulSets that it returns go to the real controllers.
"""

import copy
from collections import Counter

from testbed.gangs import pod_group

LWS = "leaderworkerset.sigs.k8s.io"


def _template(template, labels, **spec):
    made = copy.deepcopy(template)
    made.setdefault("metadata", {})["labels"] = labels
    made["spec"] |= spec
    return made


def _pods(name, count, template):
    metadata = template["metadata"]
    return [
        {"apiVersion": "v1", "kind": "Pod", **template, "metadata": metadata | {"name": f"{name}-{number}"}}
        for number in range(count)
    ]


def _job(name, count, template):
    template["spec"].setdefault("restartPolicy", "Never")
    spec = {"completionMode": "Indexed", "completions": count, "parallelism": count, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def _group(name, *counted):
    """A PodGroup for so many pods of each template, and the label that they get."""
    total = Counter()
    for count, template in counted:
        total.update(
            {
                key: count * value
                for key, value in template["spec"]["containers"][0]["resources"]["limits"].items()
            }
        )
    return pod_group(name, sum(count for count, _ in counted), total), {"scheduling.x-k8s.io/pod-group": name}


def job(recipe):
    return [recipe]


def jobset(recipe):
    """kubernetes-sigs/jobset, pkg/controllers/jobset_controller.go: a Job for each replica of each entry."""
    return [
        _job(
            f"{recipe['metadata']['name']}-{each['name']}-{number}",
            spec["parallelism"],
            copy.deepcopy(spec["template"]),
        )
        for each in recipe["spec"]["replicatedJobs"]
        for spec in [each["template"]["spec"]]
        for number in range(each["replicas"])
    ]


def leaderworkerset(recipe):
    """kubernetes-sigs/lws, pkg/controllers/pod_controller.go: each leader gets a StatefulSet of workers."""
    name, group = recipe["metadata"]["name"], recipe["spec"]["leaderWorkerTemplate"]
    made = []
    for index in range(recipe["spec"]["replicas"]):
        labels = {f"{LWS}/name": name, f"{LWS}/group-index": str(index), f"{LWS}/group-key": f"hash{index}"}
        leader = _template(group["workerTemplate"], labels | {f"{LWS}/worker-index": "0"})
        workers = labels | {"role": "worker"}
        spec = {
            "replicas": group["size"] - 1,
            "ordinals": {"start": 1},
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": workers},
            "template": _template(group["workerTemplate"], workers),
        }
        made += _pods(f"{name}-leader-{index}", 1, leader)
        made.append(
            {
                "apiVersion": "apps/v1",
                "kind": "StatefulSet",
                "metadata": {"name": f"{name}-{index}"},
                "spec": spec,
            }
        )
    return made


def mpijob(recipe):
    """kubeflow/mpi-operator, pkg/controller/podgroup.go: the launcher is a Job, and the workers are pods."""
    name, roles = recipe["metadata"]["name"], recipe["spec"]["mpiReplicaSpecs"]
    launcher, worker = roles["Launcher"]["template"], roles["Worker"]["template"]
    group, labels = _group(name, (1, launcher), (roles["Worker"]["replicas"], worker))
    group["spec"]["scheduleTimeoutSeconds"] = 0
    return [
        group,
        *_pods(
            f"{name}-worker", roles["Worker"]["replicas"], _template(worker, labels, schedulerName="stowage")
        ),
        _job(f"{name}-launcher", 1, _template(launcher, labels, schedulerName="stowage")),
    ]


def trainjob(runtime, recipe):
    """kubeflow/trainer, pkg/runtime/framework/plugins/coscheduling: a PodGroup and a JobSet."""
    name, count = recipe["metadata"]["name"], recipe["spec"]["trainer"]["numNodes"]
    template = runtime["spec"]["template"]["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]
    group, labels = _group(name, (count, template))
    return [_job(f"{name}-node-0", count, _template(template, labels)), group]


def raycluster(policy, recipe):
    """ray-project/kuberay, ray-operator/controllers/ray/batchscheduler/scheduler-plugins."""
    name, head = recipe["metadata"]["name"], recipe["spec"]["headGroupSpec"]["template"]
    (workers,) = recipe["spec"]["workerGroupSpecs"]
    group, labels = _group(name, (1, head), (workers["replicas"], workers["template"]))
    scheduler = {"schedulerName": "scheduler-plugins-scheduler"}
    return [
        policy,
        group,
        *_pods(f"{name}-head", 1, _template(head, labels, **scheduler)),
        *_pods(f"{name}-worker", workers["replicas"], _template(workers["template"], labels, **scheduler)),
    ]


def sparkapplication(recipe):
    """kubeflow/spark-operator, internal/scheduler/kubescheduler/scheduler.go.

    Returns what exists at the start, and the executors, which the driver creates once it runs.
    """
    name, spec = recipe["metadata"]["name"], recipe["spec"]

    def role(cores):
        container = {"name": "spark", "image": spec["image"], "resources": {"limits": {"cpu": cores}}}
        return {
            "spec": {
                "containers": [container],
                "schedulerName": spec["batchScheduler"],
                "restartPolicy": "Never",
            }
        }

    driver, executor, count = (
        role(spec["driver"]["cores"]),
        role(spec["executor"]["cores"]),
        spec["executor"]["instances"],
    )
    group, labels = _group(f"{name}-pg", (1, driver), (count, executor))
    group["spec"]["minMember"] = 1
    start = [group, *_pods(f"{name}-driver", 1, _template(driver, labels))]
    return start, _pods(f"{name}-executor", count, _template(executor, labels))
