# Generated from operator/stowage/model/policy.py by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: schedulingpolicies.scheduling.stowage.io
spec:
  group: scheduling.stowage.io
  scope: Cluster
  names:
    kind: SchedulingPolicy
    listKind: SchedulingPolicyList
    plural: schedulingpolicies
    singular: schedulingpolicy
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Strategy
      type: string
      jsonPath: .spec.scoringStrategy.type
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Consolidation
      type: string
      jsonPath: .status.consolidation.state
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: How Stowage places the pods whose schedulerName is this object's name.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to do. Only scoringStrategy.type is required.
            type: object
            properties:
              scoringStrategy:
                description: How the nodes that fit a pod are ranked by their resources. It never refuses a node.
                type: object
                properties:
                  type:
                    description: LeastAllocated prefers emptier nodes. MostAllocated packs pods onto the cheapest set of nodes.
                      RequestedToCapacityRatio follows a shape. LeastStranded packs so that what is left on a node stays usable.
                    type: string
                    enum:
                    - LeastAllocated
                    - MostAllocated
                    - RequestedToCapacityRatio
                    - LeastStranded
                  resources:
                    description: 'The resources that are scored. Unset: what suits the strategy.'
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          description: The resource, such as cpu, memory or nvidia.com/gpu.
                          type: string
                          maxLength: 317
                          x-kubernetes-validations:
                          - message: must be a name such as cpu or example.com/name
                            rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        weight:
                          description: 'Its share of the score. Unset: 1.'
                          type: integer
                          maximum: 100
                          minimum: 1
                      required:
                      - name
                    maxItems: 64
                    minItems: 1
                    x-kubernetes-validations:
                    - message: each resource may appear once
                      rule: self.all(a, self.exists_one(b, a.name == b.name))
                  requestedToCapacityRatio:
                    description: Required by RequestedToCapacityRatio. The other types do not read it.
                    type: object
                    properties:
                      shape:
                        description: Points joined by straight lines, flat beyond both ends. A rising shape packs.
                        type: array
                        items:
                          type: object
                          properties:
                            utilization:
                              description: Percent of the resource requested, with the incoming pod.
                              type: integer
                              maximum: 100
                              minimum: 0
                            score:
                              description: The score there.
                              type: integer
                              maximum: 10
                              minimum: 0
                          required:
                          - utilization
                          - score
                        maxItems: 101
                        minItems: 1
                        x-kubernetes-validations:
                        - message: utilization must rise from each point to the next
                          rule: self.map(p, p.utilization).isSorted() && self.all(a, self.exists_one(b, a.utilization == b.utilization))
                    required:
                    - shape
                required:
                - type
                x-kubernetes-validations:
                - message: type RequestedToCapacityRatio needs requestedToCapacityRatio.shape
                  rule: self.type != 'RequestedToCapacityRatio' || has(self.requestedToCapacityRatio)
              weights:
                description: 'What each scorer''s 0 to 100 is multiplied by. 0 switches the scorer off, and leaves its filter
                  on. Unset: what suits the strategy, as shown in status.weights.'
                type: object
                properties:
                  TaintToleration:
                    description: Avoids nodes with PreferNoSchedule taints that the pod does not tolerate.
                    type: integer
                    maximum: 1000000
                    minimum: 0
                  NodeAffinity:
                    description: Follows preferred node affinity.
                    type: integer
                    maximum: 1000000
                    minimum: 0
                  NodeResourcesFit:
                    description: Follows the scoring strategy. If it is stated, a packing strategy ranks nodes by kube-scheduler's
                      formulas and not by cost.
                    type: integer
                    maximum: 1000000
                    minimum: 0
                  PodTopologySpread:
                    description: Follows soft spreading constraints.
                    type: integer
                    maximum: 1000000
                    minimum: 0
                  InterPodAffinity:
                    description: Follows preferred pod affinity and anti-affinity.
                    type: integer
                    maximum: 1000000
                    minimum: 0
                  NodeResourcesBalancedAllocation:
                    description: Prefers nodes whose resources would be evenly used.
                    type: integer
                    maximum: 1000000
                    minimum: 0
                  ImageLocality:
                    description: Prefers nodes that have the pod's images.
                    type: integer
                    maximum: 1000000
                    minimum: 0
                  DynamicResources:
                    description: Prefers nodes that meet an earlier firstAvailable subrequest of a claim.
                    type: integer
                    maximum: 1000000
                    minimum: 0
                  VolumeBinding:
                    description: Scores the storage that unbound claims would use, by volumeCapacityShape.
                    type: integer
                    maximum: 1000000
                    minimum: 0
                  NodePreferAvoidPods:
                    description: Avoids nodes whose preferAvoidPods annotation names the pod's controller.
                    type: integer
                    maximum: 1000000
                    minimum: 0
                  ReplicaSpread:
                    description: Keeps a service's replicas from all landing on one node. Stowage's own.
                    type: integer
                    maximum: 1000000
                    minimum: 0
                  WholeRacks:
                    description: Keeps other pods out of wholly free racks while gangs want racks. Stowage's own.
                    type: integer
                    maximum: 1000000
                    minimum: 0
              ignoredResources:
                description: Extended resources that are not checked when a pod is fitted.
                type: array
                items:
                  type: string
                  maxLength: 317
                  x-kubernetes-validations:
                  - message: must be a name such as cpu or example.com/name
                    rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                maxItems: 256
              ignoredResourceGroups:
                description: 'The same for whole groups: example.com covers example.com/name.'
                type: array
                items:
                  type: string
                  maxLength: 63
                  x-kubernetes-validations:
                  - message: must be the part of a resource's name before the /
                    rule: self.matches(r'^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                maxItems: 256
              balancedResources:
                description: 'The resources that NodeResourcesBalancedAllocation compares. Unset: cpu and memory.'
                type: array
                items:
                  type: string
                  maxLength: 317
                  x-kubernetes-validations:
                  - message: must be a name such as cpu or example.com/name
                    rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                maxItems: 64
                minItems: 1
                x-kubernetes-validations:
                - message: each resource may appear once
                  rule: self.all(a, self.exists_one(b, a == b))
              addedAffinity:
                description: Node affinity that every pod of this policy has in addition to its own.
                type: object
                properties:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    description: The only nodes that this policy's pods may use.
                    type: object
                    properties:
                      nodeSelectorTerms:
                        description: A node must match at least one term.
                        type: array
                        items:
                          type: object
                          properties:
                            matchExpressions:
                              description: Requirements on the node's labels. All must hold.
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    description: The node label.
                                    type: string
                                    maxLength: 317
                                    x-kubernetes-validations:
                                    - message: must be a name such as cpu or example.com/name
                                      rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                  operator:
                                    description: How the label is compared with the values.
                                    type: string
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    - Gt
                                    - Lt
                                  values:
                                    description: The values to compare with.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    maxItems: 1000
                                required:
                                - key
                                - operator
                                x-kubernetes-validations:
                                - message: In and NotIn need at least one value
                                  rule: '!(self.operator in [''In'', ''NotIn'']) || (has(self.values) && size(self.values)
                                    > 0)'
                                - message: Exists and DoesNotExist take no values
                                  rule: '!(self.operator in [''Exists'', ''DoesNotExist'']) || !has(self.values) || size(self.values)
                                    == 0'
                                - message: Gt and Lt need one value, a whole number
                                  rule: '!(self.operator in [''Gt'', ''Lt'']) || (has(self.values) && size(self.values) ==
                                    1 && self.values[0].matches(''^[0-9]{1,18}$''))'
                              maxItems: 32
                            matchFields:
                              description: Requirements on the node's name. All must hold.
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    description: The node field.
                                    type: string
                                    enum:
                                    - metadata.name
                                  operator:
                                    description: How the field is compared with the value.
                                    type: string
                                    enum:
                                    - In
                                    - NotIn
                                  values:
                                    description: One node name.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 253
                                    maxItems: 1
                                    minItems: 1
                                required:
                                - key
                                - operator
                                - values
                              maxItems: 32
                        maxItems: 32
                        minItems: 1
                    required:
                    - nodeSelectorTerms
                  preferredDuringSchedulingIgnoredDuringExecution:
                    description: Nodes to prefer, scored together with the pod's own preferences.
                    type: array
                    items:
                      type: object
                      properties:
                        weight:
                          description: What a matching node gains.
                          type: integer
                          maximum: 100
                          minimum: 1
                        preference:
                          description: The nodes to prefer.
                          type: object
                          properties:
                            matchExpressions:
                              description: Requirements on the node's labels. All must hold.
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    description: The node label.
                                    type: string
                                    maxLength: 317
                                    x-kubernetes-validations:
                                    - message: must be a name such as cpu or example.com/name
                                      rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                  operator:
                                    description: How the label is compared with the values.
                                    type: string
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    - Gt
                                    - Lt
                                  values:
                                    description: The values to compare with.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    maxItems: 1000
                                required:
                                - key
                                - operator
                                x-kubernetes-validations:
                                - message: In and NotIn need at least one value
                                  rule: '!(self.operator in [''In'', ''NotIn'']) || (has(self.values) && size(self.values)
                                    > 0)'
                                - message: Exists and DoesNotExist take no values
                                  rule: '!(self.operator in [''Exists'', ''DoesNotExist'']) || !has(self.values) || size(self.values)
                                    == 0'
                                - message: Gt and Lt need one value, a whole number
                                  rule: '!(self.operator in [''Gt'', ''Lt'']) || (has(self.values) && size(self.values) ==
                                    1 && self.values[0].matches(''^[0-9]{1,18}$''))'
                              maxItems: 32
                            matchFields:
                              description: Requirements on the node's name. All must hold.
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    description: The node field.
                                    type: string
                                    enum:
                                    - metadata.name
                                  operator:
                                    description: How the field is compared with the value.
                                    type: string
                                    enum:
                                    - In
                                    - NotIn
                                  values:
                                    description: One node name.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 253
                                    maxItems: 1
                                    minItems: 1
                                required:
                                - key
                                - operator
                                - values
                              maxItems: 32
                      required:
                      - weight
                      - preference
                    maxItems: 32
              hardPodAffinityWeight:
                description: 'What a node gains when a running pod''s required affinity matches the pod. Unset: 1.'
                type: integer
                maximum: 100
                minimum: 0
              ignorePreferredTermsOfExistingPods:
                description: 'Skip running pods'' preferred affinity when the pod has no preferred terms itself. Unset: false.'
                type: boolean
              defaultSpreading:
                description: 'Spreading for pods under a Service or controller that have no constraints of their own. Unset:
                  what suits the strategy.'
                type: object
                properties:
                  type:
                    description: System is kube-scheduler's soft spreading over hosts (skew 3) and zones (skew 5). List uses
                      the constraints; with none, nothing is spread.
                    type: string
                    enum:
                    - System
                    - List
                  constraints:
                    description: 'As in a pod, without a selector: that comes from the pod''s Services and controller.'
                    type: array
                    items:
                      type: object
                      properties:
                        maxSkew:
                          description: How far the counts of pods in two domains may differ.
                          type: integer
                          maximum: 2147483647
                          minimum: 1
                        topologyKey:
                          description: The node label whose values are the domains.
                          type: string
                          maxLength: 317
                          x-kubernetes-validations:
                          - message: must be a name such as cpu or example.com/name
                            rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        whenUnsatisfiable:
                          description: Whether the constraint refuses nodes or only scores them.
                          type: string
                          enum:
                          - DoNotSchedule
                          - ScheduleAnyway
                        minDomains:
                          description: 'With fewer eligible domains than this, the emptiest counts as 0. Unset: 1.'
                          type: integer
                          maximum: 2147483647
                          minimum: 1
                        nodeAffinityPolicy:
                          description: 'Whether only nodes that match the pod''s node affinity count. Unset: Honor.'
                          type: string
                          enum:
                          - Honor
                          - Ignore
                        nodeTaintsPolicy:
                          description: 'Whether only nodes whose taints the pod tolerates count. Unset: Ignore.'
                          type: string
                          enum:
                          - Honor
                          - Ignore
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                    maxItems: 16
                    x-kubernetes-validations:
                    - message: each pair of topologyKey and whenUnsatisfiable may appear once
                      rule: self.all(a, self.exists_one(b, a.topologyKey == b.topologyKey && a.whenUnsatisfiable == b.whenUnsatisfiable))
                required:
                - type
                x-kubernetes-validations:
                - message: constraints need type List
                  rule: self.type == 'List' || !has(self.constraints) || size(self.constraints) == 0
              preemption:
                description: Making room by eviction.
                type: object
                properties:
                  enabled:
                    description: 'Whether a pod that fits nowhere may evict pods of lower priority. Unset: true.'
                    type: boolean
              gangs:
                description: Pods that are placed together or not at all.
                type: object
                properties:
                  reserveAfter:
                    description: 'How long a gang waits before room is reserved for it as other jobs end. Unset: 5m.'
                    type: string
                    maxLength: 24
                    x-kubernetes-validations:
                    - message: must be a duration such as 0s, 10m or 1h30m
                      rule: self.matches(r'^([0-9]{1,6}[hms])+$')
              volumeBindTimeoutSeconds:
                description: 'How long a placed pod waits for its volumes before it is tried again. Unset: 600.'
                type: integer
                maximum: 2147483647
                minimum: 0
              volumeCapacityShape:
                description: 'How VolumeBinding scores the share of a node''s free storage that a pod''s claims ask for. Unset:
                  10 at 0% and 0 at 100%, which prefers the node with the most free storage.'
                type: array
                items:
                  type: object
                  properties:
                    utilization:
                      description: Percent of the resource requested, with the incoming pod.
                      type: integer
                      maximum: 100
                      minimum: 0
                    score:
                      description: The score there.
                      type: integer
                      maximum: 10
                      minimum: 0
                  required:
                  - utilization
                  - score
                maxItems: 101
                minItems: 1
                x-kubernetes-validations:
                - message: utilization must rise from each point to the next
                  rule: self.map(p, p.utilization).isSorted() && self.all(a, self.exists_one(b, a.utilization == b.utilization))
              deviceBindingTimeoutSeconds:
                description: 'How long a placed pod waits for its devices'' bindingConditions before it is tried again. Unset:
                  600.'
                type: integer
                maximum: 2147483647
                minimum: 0
              prices:
                description: What nodes cost, for packing and for savings. A node with no entry gets an estimate from its
                  CPUs, memory and GPUs.
                type: array
                items:
                  type: object
                  properties:
                    instanceType:
                      description: The value of the node's node.kubernetes.io/instance-type label.
                      type: string
                      maxLength: 63
                      x-kubernetes-validations:
                      - message: must be a label value, such as m7i.4xlarge
                        rule: self.matches(r'^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                    capacityType:
                      description: 'How the node is bought. Unset: every capacity type that has no entry of its own.'
                      type: string
                      enum:
                      - on-demand
                      - spot
                      - reserved
                    hourly:
                      description: What one such node costs for an hour. Use one currency throughout.
                      type: number
                      maximum: 1000000000
                      minimum: 0
                  required:
                  - instanceType
                  - hourly
                maxItems: 256
                x-kubernetes-validations:
                - message: each pair of instanceType and capacityType may appear once
                  rule: self.all(a, self.exists_one(b, a.instanceType == b.instanceType && has(a.capacityType) == has(b.capacityType)
                    && (!has(a.capacityType) || a.capacityType == b.capacityType)))
              consolidation:
                description: Moving running pods, so that whole nodes can be given back.
                type: object
                properties:
                  enabled:
                    description: 'Whether this policy''s pods are moved to free up nodes. Unset: false.'
                    type: boolean
                  dryRun:
                    description: 'Say in Events and in the status which nodes would be emptied, and move nothing. Unset: false.'
                    type: boolean
                  consolidateAfter:
                    description: 'How long a node must have been worth emptying. Unset: 10m.'
                    type: string
                    maxLength: 24
                    x-kubernetes-validations:
                    - message: must be a duration such as 0s, 10m or 1h30m
                      rule: self.matches(r'^([0-9]{1,6}[hms])+$')
                  maxNodesPercent:
                    description: 'The share of the selected nodes that may be being emptied at once. One node always may.
                      Unset: 10.'
                    type: integer
                    maximum: 100
                    minimum: 1
                  maxNodes:
                    description: 'The most nodes that may be being emptied at once. Unset: no further limit.'
                    type: integer
                    maximum: 2147483647
                    minimum: 1
                  headroomPercent:
                    description: 'The share of the CPUs, memory and GPUs of the nodes in use that must stay free. Unset: 0.'
                    type: integer
                    maximum: 90
                    minimum: 0
                  nodeSelector:
                    description: 'The nodes that may be emptied. Any node may receive pods. Unset: all.'
                    type: object
                    properties:
                      matchLabels:
                        description: Labels that the node must have.
                        type: object
                        additionalProperties:
                          type: string
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                        maxProperties: 32
                      matchExpressions:
                        description: Requirements on the node's labels. All must hold.
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The node label.
                              type: string
                              maxLength: 317
                              x-kubernetes-validations:
                              - message: must be a name such as cpu or example.com/name
                                rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                            operator:
                              description: How the label is compared with the values.
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                            values:
                              description: The values to compare with.
                              type: array
                              items:
                                type: string
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              maxItems: 1000
                          required:
                          - key
                          - operator
                          x-kubernetes-validations:
                          - message: In and NotIn need at least one value
                            rule: '!(self.operator in [''In'', ''NotIn'']) || (has(self.values) && size(self.values) > 0)'
                          - message: Exists and DoesNotExist take no values
                            rule: '!(self.operator in [''Exists'', ''DoesNotExist'']) || !has(self.values) || size(self.values)
                              == 0'
                          - message: Gt and Lt need one value, a whole number
                            rule: '!(self.operator in [''Gt'', ''Lt'']) || (has(self.values) && size(self.values) == 1 &&
                              self.values[0].matches(''^[0-9]{1,18}$''))'
                        maxItems: 32
                  windows:
                    description: 'When the emptying of a node may begin. Unset: at any time.'
                    type: array
                    items:
                      type: object
                      properties:
                        days:
                          description: 'The days on which the window opens. Unset: every day.'
                          type: array
                          items:
                            type: string
                            enum:
                            - Mon
                            - Tue
                            - Wed
                            - Thu
                            - Fri
                            - Sat
                            - Sun
                          maxItems: 7
                          minItems: 1
                        start:
                          description: When the window opens.
                          type: string
                          maxLength: 5
                          x-kubernetes-validations:
                          - message: must be a time such as 06:30
                            rule: self.matches(r'^([01][0-9]|2[0-3]):[0-5][0-9]$')
                        end:
                          description: When it closes. If this is not after start, it is on the next day.
                          type: string
                          maxLength: 5
                          x-kubernetes-validations:
                          - message: must be a time such as 06:30
                            rule: self.matches(r'^([01][0-9]|2[0-3]):[0-5][0-9]$')
                        timeZone:
                          description: 'Whose clock counts. Unset: UTC.'
                          type: string
                          maxLength: 64
                          x-kubernetes-validations:
                          - message: must be UTC or a time zone such as Europe/Berlin
                            rule: (self == 'UTC' || self.matches('^[A-Z][A-Za-z]+/')) && timestamp('2000-01-01T00:00:00Z').getHours(self)
                              >= 0
                      required:
                      - start
                      - end
                    maxItems: 32
                    minItems: 1
            required:
            - scoringStrategy
          status:
            description: What is in force. Stowage's leader writes it.
            type: object
            properties:
              observedGeneration:
                description: The latest generation that the leader has seen.
                type: integer
              conditions:
                description: Ready is True once every later decision uses the generation that it names.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: Ready.
                      type: string
                      maxLength: 316
                    status:
                      description: Whether the condition holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    observedGeneration:
                      description: The generation that it speaks of.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                    reason:
                      description: The cause, in one word.
                      type: string
                      maxLength: 1024
                    message:
                      description: The cause, for a person.
                      type: string
                  required:
                  - type
                  - status
                  - lastTransitionTime
                  - reason
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              weights:
                description: The weight in force for each scorer.
                type: object
                additionalProperties:
                  type: integer
              consolidation:
                description: What moving pods has freed, what it could still free, and what blocks it.
                type: object
                properties:
                  state:
                    description: What consolidation is doing.
                    type: string
                    enum:
                    - 'Off'
                    - DryRun
                    - Planning
                    - Waiting
                    - Moving
                    - Settled
                    - Forbidden
                  message:
                    description: The same, for a person.
                    type: string
                  emptying:
                    description: The nodes that are being emptied now, at most 20.
                    type: array
                    items:
                      type: string
                  next:
                    description: The nodes that the plan empties next, at most 20.
                    type: array
                    items:
                      type: string
                  freed:
                    description: What has been done since the policy was created.
                    type: object
                    properties:
                      nodes:
                        description: Nodes emptied.
                        type: integer
                      moves:
                        description: Pods moved.
                        type: integer
                      hourlySaving:
                        description: What that saves for an hour, once the nodes are removed.
                        type: number
                    required:
                    - nodes
                    - moves
                    - hourlySaving
                  possible:
                    description: What could still be done, also while consolidation is off.
                    type: object
                    properties:
                      nodes:
                        description: Nodes emptied.
                        type: integer
                      moves:
                        description: Pods moved.
                        type: integer
                      hourlySaving:
                        description: What that saves for an hour, once the nodes are removed.
                        type: number
                    required:
                    - nodes
                    - moves
                    - hourlySaving
                  blockers:
                    description: The ten objects that keep the dearest nodes in use.
                    type: array
                    items:
                      type: object
                      properties:
                        reason:
                          description: The kind of blocker, in one word.
                          type: string
                        message:
                          description: The object that keeps nodes in use, and why.
                          type: string
                        nodes:
                          description: How many nodes it keeps.
                          type: integer
                        hourlyCost:
                          description: What those nodes cost for an hour.
                          type: number
                      required:
                      - reason
                      - message
                      - nodes
                      - hourlyCost
                required:
                - state
                - message
                - emptying
                - next
                - freed
                - possible
                - blockers
        required:
        - spec
        x-kubernetes-validations:
        - rule: self.metadata.name != 'default-scheduler'
          message: the name default-scheduler belongs to the cluster's own scheduler
        - rule: size(self.metadata.name) <= 63
          message: the name is used as a schedulerName and as a label value, so it may have at most 63 characters
