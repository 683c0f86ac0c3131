# Sends the new pods of a namespace labelled scheduling.stowage.io/policy=NAME to that policy.
# It is for clusters that run Kyverno and do not serve MutatingAdmissionPolicy. See docs/opt-in.md.
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata:
  name: stowage-namespace-opt-in
spec:
  # Change pods, and never the workloads that make them.
  autogen:
    podControllers: {controllers: []}
  # If this policy fails, the pod is still created and goes to the cluster's own scheduler.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
        - {key: scheduling.stowage.io/policy, operator: Exists}
        - {key: scheduling.stowage.io/policy, operator: NotIn, values: [""]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, stowage-system]}
    objectSelector:
      matchExpressions:
        - {key: scheduling.stowage.io/opt-out, operator: NotIn, values: ["true"]}
  matchConditions:
    - name: names-the-default-scheduler
      expression: object.spec.schedulerName == "default-scheduler"
    - name: is-not-a-mirror-pod
      expression: >-
        !("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
    - name: is-not-a-daemonset-pod
      expression: >-
        !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "DaemonSet")
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{
            op: "replace",
            path: "/spec/schedulerName",
            value: namespaceObject.metadata.labels["scheduling.stowage.io/policy"]
          }]
