"""Pins the ServiceAccount's rights, as the API server sees them. A new right has to be added here too."""

import pytest

from stowage.model.kinds import KINDS
from testbed import ApiError
from testbed.cluster import NAMESPACE

WATCHED = {
    "": "namespaces nodes persistentvolumeclaims persistentvolumes pods replicationcontrollers"
    " resourcequotas services",
    "apps": "deployments replicasets statefulsets",
    "policy": "poddisruptionbudgets",
    "storage.k8s.io": "csidrivers csinodes csistoragecapacities storageclasses volumeattachments",
    "resource.k8s.io": "deviceclasses devicetaintrules resourceclaims resourceslices",
    "scheduling.k8s.io": "podgroups",
    "scheduling.x-k8s.io": "podgroups",
    "scheduling.stowage.io": "schedulingpolicies",
}
OTHER_VERBS = {
    ("", "nodes"): "patch",
    ("", "pods"): "get delete",
    ("", "pods/binding"): "create",
    ("", "pods/status"): "patch",
    ("", "persistentvolumes"): "get patch update",
    ("", "persistentvolumeclaims"): "get patch update",
    ("admissionregistration.k8s.io", "mutatingwebhookconfigurations"): "list",
    ("admissionregistration.k8s.io", "validatingadmissionpolicies"): "list",
    ("admissionregistration.k8s.io", "validatingwebhookconfigurations"): "list",
    ("events.k8s.io", "events"): "create patch",
    ("resource.k8s.io", "resourceclaims"): "create delete get patch update",
    ("resource.k8s.io", "resourceclaims/binding"): "patch update",
    ("resource.k8s.io", "resourceclaims/status"): "patch",
    ("scheduling.k8s.io", "podgroups/status"): "patch",
    ("scheduling.x-k8s.io", "podgroups/status"): "patch",
    ("scheduling.stowage.io", "schedulingpolicies/status"): "patch",
}
ANY_NAME = None
READS = {
    (group, resource, verb, ANY_NAME)
    for group, resources in WATCHED.items()
    for resource in resources.split()
    for verb in ("list", "watch")
}
EVERYWHERE = READS | {(*key, verb, ANY_NAME) for key, verbs in OTHER_VERBS.items() for verb in verbs.split()}
OUR_LEASE = {("coordination.k8s.io", "leases", verb, "stowage") for verb in ("create", "get", "update")}


def rights(client, namespace):
    review = {"kind": "SelfSubjectRulesReview", "metadata": {}, "spec": {"namespace": namespace}}
    return {
        (group, resource, verb, name)
        for rule in client.create(review)["status"]["resourceRules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
        for name in rule.get("resourceNames", [ANY_NAME])
        if not resource.startswith("selfsubject")  # every user has these
    }


@pytest.fixture
def stowage(cluster):
    return cluster.client(cluster.token())


def test_the_rights_are_exactly_these(stowage):
    assert rights(stowage, "kube-system") == EVERYWHERE
    assert rights(stowage, NAMESPACE) == EVERYWHERE | OUR_LEASE


def test_there_are_no_secrets_configmaps_or_wildcards(stowage):
    assert not {part for right in rights(stowage, NAMESPACE) for part in right} & {
        "secrets",
        "configmaps",
        "*",
    }


def test_only_what_the_operator_watches_can_be_listed():
    assert {kind.plural for kind in KINDS} == {resource for _, resource, _, _ in READS}


@pytest.mark.parametrize(("namespace", "name"), [(NAMESPACE, "another"), ("kube-system", "stowage")])
def test_no_other_lease_can_be_written(stowage, namespace, name):
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
    for write in (stowage.create, stowage.replace):
        with pytest.raises(ApiError, match=r"403: .* cannot \w+ resource \"leases\""):
            write({**lease, "metadata": {"namespace": namespace, "name": name}})
