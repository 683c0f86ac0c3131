# The base. Optional parts are in namespace-opt-in/ and monitoring/; docs/install.md shows how to add them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crd.yaml
  - rbac.yaml
  - rbac-preemption.yaml
  - rbac-holds.yaml
  - flow-schema.yaml
  - quota.yaml
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
