"""The fields of the API types that the engine's decoders skip, and why that is right."""

REFUSED = {
    "V1DeviceCounterConsumption": "compatibilityGroups",
    "V1DeviceSubRequest": "derivedAttributes",
    "V1ExactDeviceRequest": "derivedAttributes",
    "V1ResourceSliceSpec": "skipNodeOperations",
}
"""The device is not allocated, or the claim's pod stays pending, with a message that names the field."""

READ_ELSEWHERE = {
    # Some kinds read these, and for the others they have no bearing.
    "V1ObjectMeta": "annotations creationTimestamp finalizers",
    # The API server or a controller turns these into fields that we read.
    "V1ContainerPort": "containerPort",
    "V1EphemeralVolumeSource": "volumeClaimTemplate",
    "V1PodAffinityTerm": "matchLabelKeys mismatchLabelKeys",
    "V1PodDisruptionBudgetSpec": "maxUnavailable minAvailable",
    "V1PodSpec": "runtimeClassName",
    "V1beta1PodGroupSpec": "priorityClassName",
    # The offline commands read these, to make pods and volumes as a controller would.
    "V1CSINodeDriver": "topologyKeys",
    "V1DeploymentSpec": "template",
    "V1ReplicaSetSpec": "template",
    "V1ReplicationControllerSpec": "template",
    "V1StatefulSetSpec": "ordinals template volumeClaimTemplates",
    # A PodGroup with any claim is refused for `spec.resourceClaims` as a whole.
    "V1beta1PodGroupResourceClaim": "name resourceClaimName resourceClaimTemplateName",
    "V1beta1PodGroupStatus": "resourceClaimStatuses",
    # It is what holds when `all` is not set.
    "V1beta1DisruptionMode": "single",
}

_IDENTITY_AND_HISTORY = {
    "V1Condition": "lastTransitionTime observedGeneration",
    "V1Namespace": "spec status",
    "V1ObjectMeta": "deletionGracePeriodSeconds generateName managedFields selfLink",
    "V1ObjectReference": "apiVersion fieldPath kind",
    "V1OwnerReference": "blockOwnerDeletion",
    "V1PodCondition": "lastProbeTime lastTransitionTime observedGeneration",
}
_FOR_THE_KUBELET = {
    "CoreV1ResourceClaim": "request",
    "V1Container": """args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe
        resizePolicy securityContext startupProbe stdin stdinOnce terminationMessagePath
        terminationMessagePolicy tty volumeDevices workingDir""",
    "V1ContainerPort": "name",
    "V1ContainerRestartRule": "exitCodes",
    "V1ContainerStatus": """allocatedResourcesStatus containerID image imageID lastState ready restartCount
        started state stopSignal user volumeMounts""",
    "V1PodSpec": """activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
        ephemeralContainers evictionResponders hostAliases hostIPC hostPID hostname hostnameOverride
        imagePullSecrets os readinessGates securityContext serviceAccount serviceAccountName
        setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds""",
    "V1PodStatus": """ephemeralContainerStatuses hostIP hostIPs message observedGeneration podIP podIPs
        qosClass reason resize volumeHealth""",
    "V1Toleration": "tolerationSeconds",
    "V1VolumeMount": "mountPath mountPropagation name readOnly recursiveReadOnly subPath subPathExpr",
}
_OF_NODES = {
    # A node's conditions reach every scheduler as taints. `podPreemptionPolicy` is about evictions for a
    # resize of a running pod, which Stowage does not make.
    "V1NodeSpec": "configSource externalID podCIDR podCIDRs podPreemptionPolicy providerID",
    "V1NodeStatus": """addresses conditions config daemonEndpoints features nodeInfo phase runtimeHandlers
        volumesAttached volumesInUse""",
}
_OF_WORKLOADS = {
    # Readiness is read from the pods, and a budget's verdict from `disruptionsAllowed`.
    # A Deployment hands its `minReadySeconds` on to its ReplicaSet, where we read it.
    "V1DeploymentSpec": "minReadySeconds paused revisionHistoryLimit",
    "V1DeploymentStatus": """availableReplicas collisionCount conditions readyReplicas terminatingReplicas
        unavailableReplicas""",
    "V1PodDisruptionBudgetSpec": "unhealthyPodEvictionPolicy",
    "V1PodDisruptionBudgetStatus": "conditions currentHealthy desiredHealthy expectedPods observedGeneration",
    "V1ReplicaSetStatus": """availableReplicas conditions fullyLabeledReplicas observedGeneration
        readyReplicas terminatingReplicas""",
    "V1ReplicationController": "status",
    "V1ResourceQuotaStatus": "hard",
    "V1RollingUpdateDeployment": "maxUnavailable",
    "V1Service": "status",
    "V1ServiceSpec": """allocateLoadBalancerNodePorts clusterIP clusterIPs externalIPs externalName
        externalTrafficPolicy healthCheckNodePort internalTrafficPolicy ipFamilies ipFamilyPolicy
        loadBalancerClass loadBalancerIP loadBalancerSourceRanges ports publishNotReadyAddresses
        sessionAffinity sessionAffinityConfig trafficDistribution type""",
    "V1StatefulSetSpec": """persistentVolumeClaimRetentionPolicy revisionHistoryLimit
        serviceName updateStrategy""",
    "V1StatefulSetStatus": """availableReplicas collisionCount conditions currentReplicas observedGeneration
        readyReplicas""",
    "V1beta1PodGroupSpec": "workloadRef",
}
_FOR_STORAGE_DRIVERS = {
    "V1AWSElasticBlockStoreVolumeSource": "fsType partition readOnly",
    "V1AzureDiskVolumeSource": "cachingMode diskName fsType kind readOnly",
    "V1CSIDriverSpec": """attachRequired fsGroupPolicy nodeAllocatableUpdatePeriodSeconds podInfoOnMount
        requiresRepublish seLinuxMount serviceAccountTokenInSecrets tokenRequests volumeLifecycleModes""",
    "V1CSINode": "status",
    "V1CSINodeDriver": "nodeID",
    "V1CSIPersistentVolumeSource": """controllerExpandSecretRef controllerPublishSecretRef fsType
        nodeExpandSecretRef nodePublishSecretRef nodeStageSecretRef readOnly volumeAttributes""",
    "V1CinderPersistentVolumeSource": "fsType readOnly secretRef",
    "V1CinderVolumeSource": "fsType readOnly secretRef",
    "V1GCEPersistentDiskVolumeSource": "fsType partition",
    "V1HostPathVolumeSource": "path type",
    "V1ISCSIVolumeSource": """chapAuthDiscovery chapAuthSession fsType initiatorName iscsiInterface lun
        portals secretRef targetPortal""",
    "V1ImageVolumeSource": "pullPolicy",
    "V1PersistentVolumeClaimSpec": "dataSource dataSourceRef",
    "V1PersistentVolumeClaimStatus": """accessModes allocatedResourceStatuses allocatedResources capacity
        conditions currentVolumeAttributesClassName healthStatus modifyVolumeStatus""",
    "V1PersistentVolumeClaimVolumeSource": "readOnly",
    "V1PersistentVolumeSpec": """azureFile cephfs fc flexVolume flocker glusterfs iscsi mountOptions nfs
        persistentVolumeReclaimPolicy photonPersistentDisk quobyte rbd scaleIO storageos vsphereVolume""",
    "V1PersistentVolumeStatus": "lastPhaseTransitionTime message reason",
    "V1PortworxVolumeSource": "fsType readOnly",
    "V1RBDVolumeSource": "fsType keyring secretRef user",
    "V1StorageClass": "allowVolumeExpansion mountOptions parameters reclaimPolicy",
    "V1Volume": """azureFile cephfs configMap csi downwardAPI emptyDir fc flexVolume flocker gitRepo glusterfs
        nfs photonPersistentDisk projected quobyte scaleIO secret storageos vsphereVolume""",
    "V1VolumeAttachment": "status",
    "V1VolumeAttachmentSource": "inlineVolumeSpec",
    "V1VolumeResourceRequirements": "limits",
}
_FOR_DEVICE_DRIVERS = {
    "V1AllocatedDeviceStatus": "data networkData",
    # We write the time. The wait for binding conditions is counted from when it begins, on our own clock.
    "V1AllocationResult": "allocationTimestamp",
    "V1DeviceAllocationResult": "config",
    "V1DeviceRequestAllocationResult": "skipNodeOperations",
    "V1DeviceTaint": "timeAdded",
    "V1DeviceTaintRule": "status",
}
NO_BEARING = (
    _IDENTITY_AND_HISTORY
    | _FOR_THE_KUBELET
    | _OF_NODES
    | _OF_WORKLOADS
    | _FOR_STORAGE_DRIVERS
    | _FOR_DEVICE_DRIVERS
)
