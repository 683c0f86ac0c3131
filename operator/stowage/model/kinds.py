"""Every kind of object that the engine reads. Informers, file loading and RBAC all follow this list."""

from stowage.model import devices, storage
from stowage.model.budgets import BUDGETS
from stowage.model.deployments import DEPLOYMENTS
from stowage.model.meta import Kind, Record
from stowage.model.node import NODES
from stowage.model.pod import FINISHED_PODS, PODS
from stowage.model.pod_groups import POD_GROUPS
from stowage.model.quotas import QUOTAS
from stowage.model.stored_policy import POLICIES
from stowage.model.workloads import CONTROLLERS, NAMESPACES, SERVICES

FOR_MOVES: tuple[Kind[Record], ...] = (DEPLOYMENTS, QUOTAS)
"""These bear on which pods may move, and on no pod's placement."""

KINDS: tuple[Kind[Record], ...] = (
    POLICIES,
    NAMESPACES,
    NODES,
    SERVICES,
    *CONTROLLERS,
    BUDGETS,
    *FOR_MOVES,
    *POD_GROUPS.values(),
    *storage.KINDS,
    *devices.KINDS,
    PODS,
)

WATCHED: tuple[Kind[Record], ...] = (*KINDS, FINISHED_PODS)
"""What is read from an API server, which lists pods that have finished apart from the others."""
