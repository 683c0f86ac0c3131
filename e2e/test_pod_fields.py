"""Every field of a pod's spec is honoured, blocks the pod, or has no bearing on where it runs.

A field that a newer API server adds fails here until someone has decided which.
"""

from typing import get_args

import msgspec
import pytest

from stowage.model.pod import PodSpec
from testbed import node, pod
from tests.core.rig import Rig

HONOURED = {
    "PodSpec": """affinity containers hostNetwork hostUsers initContainers nodeName nodeSelector overhead
        preemptionPolicy priority resourceClaims resources restartPolicy schedulerName schedulingGates
        schedulingGroup tolerations topologySpreadConstraints volumes""",
    "Container": "image name ports resources restartPolicy restartPolicyRules volumeMounts",
    "ContainerPort": "hostIP hostPort protocol",
    "ResourceRequirements": "claims requests",
    "VolumeMount": "bindMountOptions",
    "Affinity": "nodeAffinity podAffinity podAntiAffinity",
    "PodAffinityTerm": "labelSelector namespaceSelector namespaces topologyKey",
    "PodResourceClaim": "name resourceClaimName resourceClaimTemplateName",
    "Toleration": "effect key operator value",
    "TopologySpreadConstraint": """labelSelector matchLabelKeys maxSkew minDomains nodeAffinityPolicy
        nodeTaintsPolicy topologyKey whenUnsatisfiable""",
}
BLOCKING = {"PodSpec": "workloadRef"}
HONOURED_THROUGH_ADMISSION = {
    "PodSpec": "priorityClassName runtimeClassName",
    "ContainerPort": "containerPort",
    "ResourceRequirements": "limits",
    "PodAffinityTerm": "matchLabelKeys mismatchLabelKeys",
}
"""The API server turns these into fields that are honoured."""
IRRELEVANT = {
    "PodSpec": """activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
        ephemeralContainers evictionResponders hostAliases hostIPC hostPID hostname hostnameOverride
        imagePullSecrets os readinessGates securityContext serviceAccount serviceAccountName
        setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds""",
    "Container": """args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe
        resizePolicy securityContext startupProbe stdin stdinOnce terminationMessagePath
        terminationMessagePolicy tty volumeDevices workingDir""",
    "ContainerPort": "name",
    "VolumeMount": "mountPath mountPropagation name readOnly recursiveReadOnly subPath subPathExpr",
    "Toleration": "tolerationSeconds",
}


def named(type_name, *classes):
    return [field for each in classes for field in each.get(type_name, "").split()]


def test_every_field_that_the_server_knows_is_in_one_class(api):
    schemas = api.request("GET", "/openapi/v3/api/v1")["components"]["schemas"]
    for name in HONOURED:
        classed = named(name, HONOURED, BLOCKING, HONOURED_THROUGH_ADMISSION, IRRELEVANT)
        assert len(classed) == len(set(classed))
        assert set(schemas[f"io.k8s.api.core.v1.{name}"]["properties"]) - set(classed) == set(), name


def shapes(annotation):
    """The field names of each struct that the decoder reads at or below this type."""
    if isinstance(annotation, type) and issubclass(annotation, msgspec.Struct):
        fields = msgspec.structs.fields(annotation)
        yield {field.encode_name for field in fields}
        inner = [field.type for field in fields]
    else:
        inner = get_args(annotation)
    for each in inner:
        yield from shapes(each)


@pytest.mark.parametrize("name", HONOURED)
def test_the_decoder_reads_exactly_the_honoured_and_the_blocking_fields(name):
    assert set(named(name, HONOURED, BLOCKING)) in list(shapes(PodSpec))


# No server of a tested version has the fields that follow.


def test_a_blocking_field_keeps_the_pod_pending_and_is_named():
    rig = Rig(node("a"), pod("member", workloadRef={"name": "w", "podGroup": "g"}), pod("web"))
    assert rig.run() == {"web": "a"}
    (condition,) = rig.pod("member")["status"]["conditions"]
    assert condition["reason"] == "SchedulerError"
    assert "spec.workloadRef" in condition["message"]


RESTARTING = {"name": "c", "restartPolicyRules": [{"action": "RestartAllContainers"}]}
MOUNTING = {"name": "c", "volumeMounts": [{"name": "v", "bindMountOptions": ["noexec"]}]}


@pytest.mark.parametrize(
    ("spec", "feature"),
    [
        ({"containers": [RESTARTING]}, "RestartAllContainersOnContainerExits"),
        ({"initContainers": [RESTARTING]}, "RestartAllContainersOnContainerExits"),
        ({"containers": [MOUNTING]}, "VolumeBindMountOptions"),
        ({"hostNetwork": True, "hostUsers": False}, "UserNamespacesHostNetworkSupport"),
    ],
)
def test_a_pod_that_needs_a_feature_waits_for_a_node_that_declares_it(spec, feature):
    rig = Rig(node("old"), node("new"), pod("needy", **spec))
    assert rig.run() == {}
    assert feature in rig.failures("needy")[0].message
    upgraded = node("new")
    upgraded["status"]["declaredFeatures"] = ["Another", feature]
    rig.put(upgraded)
    assert rig.run() == {"needy": "new"}


@pytest.mark.parametrize(
    "spec",
    [
        {"hostNetwork": True},
        {"hostUsers": False},
        {
            "containers": [
                {"name": "c", "restartPolicyRules": [{"action": "Restart"}], "volumeMounts": [{"name": "v"}]}
            ]
        },
    ],
)
def test_its_near_misses_need_no_feature(spec):
    assert Rig(node("old"), pod("web", **spec)).run() == {"web": "old"}
