image:
  # No image is published: `make push IMAGE=...` builds and pushes one.
  repository: stowage
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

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

namespaceOptIn:
  # Sends the pods of a namespace labelled scheduling.stowage.io/policy=NAME to that policy.
  enabled: false
  # The MutatingAdmissionPolicy version: v1 from Kubernetes 1.36, v1beta1 on 1.34 and 1.35.
  version: v1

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
