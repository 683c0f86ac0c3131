# Generated from charts/stowage/templates/podgroup-crd.yaml by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.x-k8s.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names: {kind: PodGroup, listKind: PodGroupList, plural: podgroups, singular: podgroup, shortNames: [pg, pgs]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: MinMember, type: integer, jsonPath: .spec.minMember}
        - {name: Running, type: integer, jsonPath: .status.running}
        - {name: Succeeded, type: integer, jsonPath: .status.succeeded}
        - {name: Failed, type: integer, jsonPath: .status.failed}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: Pods that are placed together or not at all. The API is that of kubernetes-sigs/scheduler-plugins.
          properties:
            spec:
              type: object
              properties:
                minMember:
                  type: integer
                  format: int32
                  description: How many pods with the label scheduling.x-k8s.io/pod-group must be placed together.
                minResources:
                  type: object
                  description: What the cluster must have free before the first pod is placed.
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                scheduleTimeoutSeconds:
                  type: integer
                  format: int32
                  description: How long a job that has started has to create the pods that minResources stands for.
            status:
              type: object
              properties:
                phase: {type: string, description: "Pending, Scheduling, Running, Finished or Failed."}
                running: {type: integer, format: int32}
                succeeded: {type: integer, format: int32}
                failed: {type: integer, format: int32}
                occupiedBy: {type: string}
                scheduleStartTime: {type: string, format: date-time, nullable: true}
