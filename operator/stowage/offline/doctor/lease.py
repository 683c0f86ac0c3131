"""Who leads, read from the Lease alone."""

import shlex
from datetime import UTC, datetime
from typing import NamedTuple

from stowage.kube.reader import Reader, Right

NAMESPACE, NAME = "stowage-system", "stowage"
LEASES = "leases.coordination.k8s.io"


class Leadership(NamedTuple):
    has_leader: bool
    summary: str
    """Who leads, or why nobody does and where to look."""


def leadership(reader: Reader) -> Leadership:
    path = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/{NAME}"
    lease = (reader.request(Right("get", LEASES), path) or {}).get("spec", {})
    advice = f"To see why, run `{shlex.join(reader.kubectl)} -n {NAMESPACE} get pods`"
    if not (holder := lease.get("holderIdentity")) or "renewTime" not in lease:
        return Leadership(False, f"nobody holds the Lease {NAMESPACE}/{NAME}. {advice}")
    age = (datetime.now(UTC) - datetime.fromisoformat(lease["renewTime"])).total_seconds()
    if age > lease.get("leaseDurationSeconds", 0):
        return Leadership(False, f"{holder} last renewed the Lease {age:,.0f} s ago. {advice}")
    return Leadership(True, f"{holder} leads")
