# Generated from charts/stowage/templates/flow-schema.yaml by `make generate`. Do not edit.
# Without this, API Priority and Fairness queues the leader's Lease renewals behind its own bindings, so a
# burst on a busy API server can cost it the Lease. kube-scheduler's renewals use the same priority level.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: stowage-leader-election
  labels:
    app.kubernetes.io/name: stowage
spec:
  # Lower matches first. The built-in schemas for leader election have 100 and 200, and that for
  # ServiceAccounts has 9000.
  matchingPrecedence: 250
  priorityLevelConfiguration: {name: leader-election}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: stowage, namespace: stowage-system}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [stowage-system]
          verbs: [create, get, update]
