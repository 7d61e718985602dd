# The least that hostmcp needs in a namespace. Apply this file there, and bind the
# Roles that you want to the user of its kubeconfig. Each needs hostmcp-read as well.
---
# Listing, inspect_container, logs, diagnose and wait_for.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hostmcp-read}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
# Commands, files, stats and processes, and learning the values of Secrets to mask them.
# Before Kubernetes 1.35, get is enough. ConfigMaps tell which variables need no masking.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hostmcp-exec}
rules:
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
---
# restart_container. RBAC cannot limit a patch to a restart, so whoever holds these
# credentials can change the workloads. Add resourceNames to name some of them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hostmcp-restart}
rules:
  - {apiGroups: [apps], resources: [replicasets], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, patch]}
