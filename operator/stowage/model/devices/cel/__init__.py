"""CEL as Kubernetes offers it to device selectors (k8s.io/dynamic-resource-allocation/cel/compile.go)."""
