# A policy with every field of v1alpha1. Add to it, but never change it: clusters hold objects like this.
apiVersion: scheduling.stowage.io/v1alpha1
kind: SchedulingPolicy
metadata:
  name: everything
spec:
  scoringStrategy:
    type: RequestedToCapacityRatio
    resources:
      - {name: cpu, weight: 1}
      - {name: nvidia.com/gpu, weight: 5}
    requestedToCapacityRatio:
      shape:
        - {utilization: 0, score: 0}
        - {utilization: 100, score: 10}
  weights:
    TaintToleration: 4
    NodeAffinity: 3
    NodeResourcesFit: 5
    PodTopologySpread: 1
    InterPodAffinity: 6
    NodeResourcesBalancedAllocation: 2
    ImageLocality: 0
    NodePreferAvoidPods: 10000
    ReplicaSpread: 7
    WholeRacks: 4
    DynamicResources: 8
    VolumeBinding: 9
  ignoredResources: [example.com/seat]
  ignoredResourceGroups: [licences.example.com]
  balancedResources: [cpu, memory, nvidia.com/gpu]
  addedAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: example.com/pool, operator: In, values: [batch, "y", "1e3"]}
          matchFields:
            - {key: metadata.name, operator: NotIn, values: [node-0]}
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 10
        preference:
          matchExpressions:
            - {key: example.com/generation, operator: Gt, values: ["4"]}
          matchFields:
            - {key: metadata.name, operator: In, values: [node-1]}
  hardPodAffinityWeight: 0
  ignorePreferredTermsOfExistingPods: true
  defaultSpreading:
    type: List
    constraints:
      - maxSkew: 2
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        minDomains: 3
        nodeAffinityPolicy: Ignore
        nodeTaintsPolicy: Honor
  gangs:
    reserveAfter: 90s
  preemption:
    enabled: false
  volumeBindTimeoutSeconds: 120
  volumeCapacityShape:
    - {utilization: 0, score: 0}
    - {utilization: 100, score: 10}
  deviceBindingTimeoutSeconds: 90
  prices:
  - {instanceType: m7i.4xlarge, capacityType: spot, hourly: 0.31}
  consolidation:
    enabled: true
    dryRun: false
    consolidateAfter: 1h30m
    maxNodesPercent: 20
    maxNodes: 5
    headroomPercent: 10
    nodeSelector:
      matchLabels: {pool: general}
      matchExpressions:
        - {key: tier, operator: NotIn, values: [gold]}
    windows:
      - {days: [Sat, Sun], start: "22:00", end: "06:00", timeZone: Europe/Berlin}
status:
  consolidation:
    state: Moving
    message: Emptying 1 node.
    emptying: [a]
    next: [b]
    freed: {nodes: 2, moves: 9, hourlySaving: 1.5}
    possible: {nodes: 2, moves: 7, hourlySaving: 0.75}
    blockers:
      - {reason: budget, message: PodDisruptionBudget shop/db allows no disruption., nodes: 3, hourlyCost: 2.25}
  observedGeneration: 1
  conditions:
    - type: Ready
      status: "True"
      observedGeneration: 1
      lastTransitionTime: "2026-01-01T00:00:00Z"
      reason: Applied
      message: In force
  weights:
    NodeResourcesFit: 5
