apiVersion: v2
name: stowage
description: A secondary Kubernetes scheduler that packs tightly and explains each decision
type: application
version: 0.2.0
appVersion: 0.2.0
keywords: [scheduler, bin-packing, gpu]
annotations:
  artifacthub.io/license: Apache-2.0
