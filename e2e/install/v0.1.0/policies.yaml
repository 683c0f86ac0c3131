# A policy with every field of release 0.1.0, and that release's examples. Never change it.
apiVersion: scheduling.stowage.io/v1alpha1
kind: SchedulingPolicy
metadata: {name: everything}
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
  weights: {TaintToleration: 4, NodeAffinity: 3, NodeResourcesFit: 5, PodTopologySpread: 1, InterPodAffinity: 6,
    NodeResourcesBalancedAllocation: 2, ImageLocality: 0, NodePreferAvoidPods: 10000, ReplicaSpread: 7}
  ignoredResources: [example.com/seat]
  ignoredResourceGroups: [licences.example.com]
  balancedResources: [cpu, memory, nvidia.com/gpu]
  addedAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
      - matchExpressions:
        - key: example.com/pool
          operator: In
          values: [batch, y, 1e3]
        matchFields:
        - key: metadata.name
          operator: NotIn
          values: [node-0]
    preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 10
      preference:
        matchExpressions:
        - key: example.com/generation
          operator: Gt
          values: ['4']
        matchFields:
        - key: metadata.name
          operator: In
          values: [node-1]
  hardPodAffinityWeight: 0
  ignorePreferredTermsOfExistingPods: true
  defaultSpreading:
    type: List
    constraints:
    - {maxSkew: 2, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, minDomains: 3, nodeAffinityPolicy: Ignore,
      nodeTaintsPolicy: Honor}
  preemption: {enabled: false}
  volumeBindTimeoutSeconds: 120
---
apiVersion: scheduling.stowage.io/v1alpha1
kind: SchedulingPolicy
metadata: {name: fpga}
spec:
  scoringStrategy:
    type: RequestedToCapacityRatio
    resources:
    - {name: example.com/fpga, weight: 1}
    requestedToCapacityRatio:
      shape:
      - {utilization: 0, score: 2}
      - {utilization: 80, score: 10}
      - {utilization: 81, score: 1}
---
apiVersion: scheduling.stowage.io/v1alpha1
kind: SchedulingPolicy
metadata: {name: gpu}
spec:
  scoringStrategy: {type: LeastStranded}
---
apiVersion: scheduling.stowage.io/v1alpha1
kind: SchedulingPolicy
metadata: {name: batch}
spec:
  scoringStrategy: {type: MostAllocated}
  addedAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
      - matchExpressions:
        - key: example.com/pool
          operator: In
          values: [batch]
---
apiVersion: scheduling.stowage.io/v1alpha1
kind: SchedulingPolicy
metadata: {name: pack}
spec:
  scoringStrategy: {type: MostAllocated}
---
apiVersion: scheduling.stowage.io/v1alpha1
kind: SchedulingPolicy
metadata: {name: spread}
spec:
  scoringStrategy: {type: LeastAllocated}
