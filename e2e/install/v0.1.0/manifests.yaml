# `kubectl kustomize manifests` of release 0.1.0, without the CRD's descriptions. Never change it.
apiVersion: v1
kind: Namespace
metadata:
  labels: {app.kubernetes.io/name: stowage, pod-security.kubernetes.io/enforce: restricted}
  name: stowage-system
---
apiVersion: v1
kind: ResourceQuota
metadata:
  labels: {app.kubernetes.io/name: stowage}
  name: stowage-critical-pods
  namespace: stowage-system
spec:
  hard: {pods: '100'}
  scopeSelector:
    matchExpressions:
    - operator: In
      scopeName: PriorityClass
      values: [system-cluster-critical]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: schedulingpolicies.scheduling.stowage.io}
spec:
  group: scheduling.stowage.io
  names: {kind: SchedulingPolicy, listKind: SchedulingPolicyList, plural: schedulingpolicies, singular: schedulingpolicy}
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .spec.scoringStrategy.type, name: Strategy, type: string}
    - {jsonPath: '.status.conditions[?(@.type=="Ready")].status', name: Ready, type: string}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            properties:
              addedAffinity:
                properties:
                  preferredDuringSchedulingIgnoredDuringExecution:
                    items:
                      properties:
                        preference:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    maxLength: 317
                                    type: string
                                    x-kubernetes-validations:
                                    - {message: must be a name such as cpu or example.com/name, rule: 'self.matches(r''^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')'}
                                  operator:
                                    enum: [In, NotIn, Exists, DoesNotExist, Gt, Lt]
                                    type: string
                                  values:
                                    items: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$',
                                      type: string}
                                    maxItems: 1000
                                    type: array
                                required: [key, operator]
                                type: object
                                x-kubernetes-validations:
                                - {message: In and NotIn need at least one value, rule: '!(self.operator in [''In'',
                                    ''NotIn'']) || (has(self.values) && size(self.values) > 0)'}
                                - {message: Exists and DoesNotExist take no values, rule: '!(self.operator in [''Exists'',
                                    ''DoesNotExist'']) || !has(self.values) || size(self.values) == 0'}
                                - {message: 'Gt and Lt need one value, a whole number', rule: '!(self.operator in
                                    [''Gt'', ''Lt'']) || (has(self.values) && size(self.values) == 1 && self.values[0].matches(''^[0-9]{1,18}$''))'}
                              maxItems: 32
                              type: array
                            matchFields:
                              items:
                                properties:
                                  key:
                                    enum: [metadata.name]
                                    type: string
                                  operator:
                                    enum: [In, NotIn]
                                    type: string
                                  values:
                                    items: {maxLength: 253, type: string}
                                    maxItems: 1
                                    minItems: 1
                                    type: array
                                required: [key, operator, values]
                                type: object
                              maxItems: 32
                              type: array
                          type: object
                        weight: {maximum: 100, minimum: 1, type: integer}
                      required: [weight, preference]
                      type: object
                    maxItems: 32
                    type: array
                  requiredDuringSchedulingIgnoredDuringExecution:
                    properties:
                      nodeSelectorTerms:
                        items:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    maxLength: 317
                                    type: string
                                    x-kubernetes-validations:
                                    - {message: must be a name such as cpu or example.com/name, rule: 'self.matches(r''^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')'}
                                  operator:
                                    enum: [In, NotIn, Exists, DoesNotExist, Gt, Lt]
                                    type: string
                                  values:
                                    items: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$',
                                      type: string}
                                    maxItems: 1000
                                    type: array
                                required: [key, operator]
                                type: object
                                x-kubernetes-validations:
                                - {message: In and NotIn need at least one value, rule: '!(self.operator in [''In'',
                                    ''NotIn'']) || (has(self.values) && size(self.values) > 0)'}
                                - {message: Exists and DoesNotExist take no values, rule: '!(self.operator in [''Exists'',
                                    ''DoesNotExist'']) || !has(self.values) || size(self.values) == 0'}
                                - {message: 'Gt and Lt need one value, a whole number', rule: '!(self.operator in
                                    [''Gt'', ''Lt'']) || (has(self.values) && size(self.values) == 1 && self.values[0].matches(''^[0-9]{1,18}$''))'}
                              maxItems: 32
                              type: array
                            matchFields:
                              items:
                                properties:
                                  key:
                                    enum: [metadata.name]
                                    type: string
                                  operator:
                                    enum: [In, NotIn]
                                    type: string
                                  values:
                                    items: {maxLength: 253, type: string}
                                    maxItems: 1
                                    minItems: 1
                                    type: array
                                required: [key, operator, values]
                                type: object
                              maxItems: 32
                              type: array
                          type: object
                        maxItems: 32
                        minItems: 1
                        type: array
                    required: [nodeSelectorTerms]
                    type: object
                type: object
              balancedResources:
                items:
                  maxLength: 317
                  type: string
                  x-kubernetes-validations:
                  - {message: must be a name such as cpu or example.com/name, rule: 'self.matches(r''^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')'}
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-validations:
                - {message: each resource may appear once, rule: 'self.all(a, self.exists_one(b, a == b))'}
              defaultSpreading:
                properties:
                  constraints:
                    items:
                      properties:
                        maxSkew: {maximum: 2147483647, minimum: 1, type: integer}
                        minDomains: {maximum: 2147483647, minimum: 1, type: integer}
                        nodeAffinityPolicy:
                          enum: [Honor, Ignore]
                          type: string
                        nodeTaintsPolicy:
                          enum: [Honor, Ignore]
                          type: string
                        topologyKey:
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - {message: must be a name such as cpu or example.com/name, rule: 'self.matches(r''^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')'}
                        whenUnsatisfiable:
                          enum: [DoNotSchedule, ScheduleAnyway]
                          type: string
                      required: [maxSkew, topologyKey, whenUnsatisfiable]
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-validations:
                    - {message: each pair of topologyKey and whenUnsatisfiable may appear once, rule: 'self.all(a,
                        self.exists_one(b, a.topologyKey == b.topologyKey && a.whenUnsatisfiable == b.whenUnsatisfiable))'}
                  type:
                    enum: [System, List]
                    type: string
                required: [type]
                type: object
                x-kubernetes-validations:
                - {message: constraints need type List, rule: self.type == 'List' || !has(self.constraints) || size(self.constraints)
                    == 0}
              hardPodAffinityWeight: {maximum: 100, minimum: 0, type: integer}
              ignorePreferredTermsOfExistingPods: {type: boolean}
              ignoredResourceGroups:
                items:
                  maxLength: 63
                  type: string
                  x-kubernetes-validations:
                  - {message: must be the part of a resource's name before the /, rule: 'self.matches(r''^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')'}
                maxItems: 256
                type: array
              ignoredResources:
                items:
                  maxLength: 317
                  type: string
                  x-kubernetes-validations:
                  - {message: must be a name such as cpu or example.com/name, rule: 'self.matches(r''^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')'}
                maxItems: 256
                type: array
              preemption:
                properties:
                  enabled: {type: boolean}
                type: object
              scoringStrategy:
                properties:
                  requestedToCapacityRatio:
                    properties:
                      shape:
                        items:
                          properties:
                            score: {maximum: 10, minimum: 0, type: integer}
                            utilization: {maximum: 100, minimum: 0, type: integer}
                          required: [utilization, score]
                          type: object
                        maxItems: 101
                        minItems: 1
                        type: array
                        x-kubernetes-validations:
                        - {message: utilization must rise from each point to the next, rule: 'self.map(p, p.utilization).isSorted()
                            && self.all(a, self.exists_one(b, a.utilization == b.utilization))'}
                    required: [shape]
                    type: object
                  resources:
                    items:
                      properties:
                        name:
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - {message: must be a name such as cpu or example.com/name, rule: 'self.matches(r''^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')'}
                        weight: {maximum: 100, minimum: 1, type: integer}
                      required: [name]
                      type: object
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-validations:
                    - {message: each resource may appear once, rule: 'self.all(a, self.exists_one(b, a.name == b.name))'}
                  type:
                    enum: [LeastAllocated, MostAllocated, RequestedToCapacityRatio, LeastStranded]
                    type: string
                required: [type]
                type: object
                x-kubernetes-validations:
                - {message: type RequestedToCapacityRatio needs requestedToCapacityRatio.shape, rule: self.type
                    != 'RequestedToCapacityRatio' || has(self.requestedToCapacityRatio)}
              volumeBindTimeoutSeconds: {maximum: 2147483647, minimum: 0, type: integer}
              weights:
                properties:
                  ImageLocality: {maximum: 1000000, minimum: 0, type: integer}
                  InterPodAffinity: {maximum: 1000000, minimum: 0, type: integer}
                  NodeAffinity: {maximum: 1000000, minimum: 0, type: integer}
                  NodePreferAvoidPods: {maximum: 1000000, minimum: 0, type: integer}
                  NodeResourcesBalancedAllocation: {maximum: 1000000, minimum: 0, type: integer}
                  NodeResourcesFit: {maximum: 1000000, minimum: 0, type: integer}
                  PodTopologySpread: {maximum: 1000000, minimum: 0, type: integer}
                  ReplicaSpread: {maximum: 1000000, minimum: 0, type: integer}
                  TaintToleration: {maximum: 1000000, minimum: 0, type: integer}
                type: object
            required: [scoringStrategy]
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime: {format: date-time, type: string}
                    message: {type: string}
                    observedGeneration: {type: integer}
                    reason: {maxLength: 1024, type: string}
                    status:
                      enum: ['True', 'False', Unknown]
                      type: string
                    type: {maxLength: 316, type: string}
                  required: [type, status, lastTransitionTime, reason]
                  type: object
                type: array
                x-kubernetes-list-map-keys: [type]
                x-kubernetes-list-type: map
              observedGeneration: {type: integer}
              weights:
                additionalProperties: {type: integer}
                type: object
            type: object
        required: [spec]
        type: object
        x-kubernetes-validations:
        - {message: the name default-scheduler belongs to the cluster's own scheduler, rule: self.metadata.name
            != 'default-scheduler'}
        - {message: 'the name is used as a schedulerName and as a label value, so it may have at most 63 characters',
          rule: size(self.metadata.name) <= 63}
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels: {app.kubernetes.io/name: stowage}
  name: stowage
  namespace: stowage-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels: {app.kubernetes.io/name: stowage}
  name: stowage
  namespace: stowage-system
rules:
- apiGroups: [coordination.k8s.io]
  resourceNames: [stowage]
  resources: [leases]
  verbs: [create, get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels: {app.kubernetes.io/name: stowage}
  name: stowage
rules:
- apiGroups: ['']
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
  verbs: [list, watch]
- apiGroups: [scheduling.stowage.io]
  resources: [schedulingpolicies]
  verbs: [list, watch]
- apiGroups: ['']
  resources: [pods]
  verbs: [get]
- apiGroups: ['']
  resources: [pods/binding]
  verbs: [create]
- apiGroups: ['']
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [scheduling.stowage.io]
  resources: [schedulingpolicies/status]
  verbs: [patch]
- apiGroups: ['']
  resources: [persistentvolumeclaims, persistentvolumes]
  verbs: [get, patch, update]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [get, patch, update]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims/status]
  verbs: [patch]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims/binding]
  verbs: [patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels: {app.kubernetes.io/name: stowage}
  name: stowage-preemption
rules:
- apiGroups: ['']
  resources: [pods]
  verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels: {app.kubernetes.io/name: stowage}
  name: stowage
  namespace: stowage-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: stowage}
subjects:
- {kind: ServiceAccount, name: stowage, namespace: stowage-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels: {app.kubernetes.io/name: stowage}
  name: stowage
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowage}
subjects:
- {kind: ServiceAccount, name: stowage, namespace: stowage-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels: {app.kubernetes.io/name: stowage}
  name: stowage-preemption
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowage-preemption}
subjects:
- {kind: ServiceAccount, name: stowage, namespace: stowage-system}
---
apiVersion: v1
kind: Service
metadata:
  labels: {app.kubernetes.io/name: stowage}
  name: stowage
  namespace: stowage-system
spec:
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
  selector: {app.kubernetes.io/name: stowage}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels: {app.kubernetes.io/name: stowage}
  name: stowage
  namespace: stowage-system
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: stowage}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stowage}
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels: {app.kubernetes.io/name: stowage}
              topologyKey: topology.kubernetes.io/zone
            weight: 100
      containers:
      - args: [run, '--listen=:8080']
        image: stowage:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 6
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 10
          timeoutSeconds: 5
        name: stowage
        ports:
        - {containerPort: 8080, name: metrics}
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits: {memory: 4Gi}
          requests: {cpu: 250m, memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 60
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 2
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      priorityClassName: system-cluster-critical
      schedulerName: default-scheduler
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      serviceAccountName: stowage
      terminationGracePeriodSeconds: 30
      tolerations:
      - {key: CriticalAddonsOnly, operator: Exists}
      topologySpreadConstraints:
      - labelSelector:
          matchLabels: {app.kubernetes.io/name: stowage}
        matchLabelKeys: [pod-template-hash]
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels: {app.kubernetes.io/name: stowage}
  name: stowage
  namespace: stowage-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: stowage}
  unhealthyPodEvictionPolicy: AlwaysAllow
