"""What the API server and Kubernetes' controllers do to a manifest before a scheduler sees it.

- Any object gets a namespace, and a null is an absent field.
- A pod gets requests from limits, LimitRange defaults, host ports under `hostNetwork`, the default
  tolerations, and `matchLabelKeys` and `mismatchLabelKeys` merged into its affinity. It gets what its
  PriorityClass and RuntimeClass give, and claims for its ephemeral volumes and ResourceClaimTemplates. A
  stated `priority` needs no class, and a class's value is also learnt from dumped pods that name it.
- A node gets `allocatable` from `capacity`.
- A namespace gets the label `kubernetes.io/metadata.name`. One that is used need not be declared.
- A PersistentVolume is `Available`. A claim gets the default StorageClass, and is bound if it names a volume.

The tests compare this with a real API server's dry run.
"""
