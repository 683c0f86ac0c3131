image:
  # No image is published: `make push IMAGE=...` builds and pushes one.
  repository: stowage
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# Such as [{name: registry}].
imagePullSecrets: []

# SchedulingPolicy objects to create, each a name and its spec. With none called `stowage`, pods that name
# that scheduler are spread as kube-scheduler spreads them. To pack them:
#   stowage:
#     scoringStrategy: {type: LeastStranded}
policies: {}

# One replica leads; the others are warm standbys.
replicas: 2
# Added to `stowage run`.
extraArgs: []
resources:
  requests:
    cpu: 250m
    memory: 512Mi
  limits:
    memory: 4Gi
# Lets a replica start on a full cluster.
priorityClassName: system-cluster-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
# Keeps the replicas in different zones where nodes have zones, and is no obstacle where they have none.
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: topology.kubernetes.io/zone
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: stowage
podLabels: {}
podAnnotations: {}

preemption:
  # Grants the right to delete pods. Without it, Stowage evicts nothing.
  enabled: true

holds:
  # Grants the right to put Stowage's own taint on a node, which keeps other schedulers off room that is being
  # freed. Without it, the room that a preemption frees can go to another scheduler's pod.
  enabled: true

consolidation:
  # Grants the rights to move pods. Each policy still says for itself whether its pods are moved.
  enabled: false

podGroupCRD:
  # Installs the PodGroup CRD of scheduler-plugins. Leave it off if something else has installed that.
  enabled: false

flowSchema:
  # Keeps the leader's Lease renewals from queueing behind its bindings in a busy API server.
  enabled: true

namespaceOptIn:
  # Sends the pods of a namespace labelled scheduling.stowage.io/policy=NAME to that policy.
  enabled: false
  # The MutatingAdmissionPolicy version, v1 or v1beta1. Empty means the best that the cluster serves.
  version: ""

# docs/monitoring.md says what each part needs, and which labels to give it.
monitoring:
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  alerts:
    enabled: false
    labels: {}
  dashboards:
    enabled: false
    labels:
      grafana_dashboard: "1"
    annotations: {}
