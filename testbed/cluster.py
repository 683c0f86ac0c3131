"""What tests do to a cluster, whichever back end runs it."""

import json
import subprocess
import uuid
from pathlib import Path

from testbed.client import Client, Object
from testbed.tools import tool
from testbed.waiting import wait_for

ROOT = Path(__file__).parent.parent
NAMESPACE = "stowage-system"

# Owners come before what they own, so that no controller makes it again.
_NAMESPACED_KINDS = (
    "Deployment",
    "DaemonSet",
    "StatefulSet",
    "ReplicaSet",
    "ReplicationController",
    "Job",
    "Pod",
    "PodGroup",
    "Service",
    "PodDisruptionBudget",
    "PersistentVolumeClaim",
    "CSIStorageCapacity",
    "ResourceClaim",
    "ResourceClaimTemplate",
    "Event",
)
_CLUSTER_KINDS = (
    "Node",
    "SchedulingPolicy",
    "PriorityClass",
    "RuntimeClass",
    "PersistentVolume",
    "StorageClass",
    "VolumeAttachment",
    "CSINode",
    "CSIDriver",
    "DeviceClass",
    "DeviceTaintRule",
    "ResourceSlice",
)


class Cluster:
    """`api` and `admin_kubeconfig` have every right. `folder` is scratch space that goes with the cluster."""

    server: str
    ca_file: Path
    folder: Path
    api: Client
    admin_kubeconfig: Path
    has_kubelets = False
    _permanent: frozenset[str] = frozenset()

    def kubectl(
        self, *args: str | Path, stdin: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Run kubectl as the administrator."""
        options = [f"--kubeconfig={self.admin_kubeconfig}", f"--cache-dir={self.folder / 'kubectl'}"]
        return run(tool("kubectl"), *options, *args, stdin=stdin, check=check)

    def helm(self, *args: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Run helm as the administrator."""
        return run(tool("helm"), f"--kubeconfig={self.admin_kubeconfig}", *args, check=check)

    def install(self, kustomization: Path = ROOT / "manifests") -> None:
        """Apply the manifests, and wait until policies are served. `reset` keeps all that exists by then."""
        self.kubectl("apply", "-k", kustomization)
        wait_for(lambda: self.api.serves("SchedulingPolicy"), "the CRD to be served")
        self._permanent = frozenset(obj["metadata"]["uid"] for obj in self._objects(_CLUSTER_KINDS))

    def reset(self) -> None:
        """Delete the nodes, workloads, policies, volumes and devices made since `install`."""
        served = [kind for kind in _NAMESPACED_KINDS if self.api.serves(kind)]
        for kind in served:
            ours = [obj for obj in self.api.list(kind) if not _is_system(obj["metadata"]["namespace"])]
            self._drop_finalizers(ours)
            for namespace in {obj["metadata"]["namespace"] for obj in ours}:
                self.api.delete_all(kind, namespace, **_SPARED.get(kind, {}))
        ours = [obj for obj in self._objects(_CLUSTER_KINDS) if obj["metadata"]["uid"] not in self._permanent]
        self._drop_finalizers(ours)
        for obj in ours:
            if self.api.find(obj["kind"], obj["metadata"]["name"]):
                self.api.delete(obj["kind"], obj["metadata"]["name"])

    def token(self, service_account: str = "stowage", namespace: str = NAMESPACE) -> str:
        """A token that has a ServiceAccount's rights for a day."""
        path = self.api.path("ServiceAccount", service_account, namespace, "token")
        return self.api.request("POST", path, {"spec": {"expirationSeconds": 86_400}})["status"]["token"]

    def client(self, token: str) -> Client:
        return Client(self.server, token, ca_certs=str(self.ca_file))

    def kubeconfig(self, token: str, server: str | None = None) -> Path:
        """Write a kubeconfig for a token. `server` may name a proxy that stands before the API server."""
        cluster = {"server": server or self.server, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "testbed", "cluster": cluster}],
            "users": [{"name": "testbed", "user": {"token": token}}],
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "testbed"}}],
            "current-context": "testbed",
        }
        path = self.new_file("kubeconfig")
        path.write_text(json.dumps(config))
        return path

    def new_file(self, suffix: str) -> Path:
        """An unused path in `folder` that only its owner can read."""
        path = self.folder / f"{uuid.uuid4().hex[:8]}-{suffix}"
        path.touch(0o600)
        return path

    def _objects(self, kinds: tuple[str, ...]) -> list[Object]:
        return [obj for kind in kinds if self.api.serves(kind) for obj in self.api.list(kind)]

    def _drop_finalizers(self, objects: list[Object]) -> None:
        for obj in objects:
            meta = obj["metadata"]
            if meta.get("finalizers"):
                patch = {"metadata": {"finalizers": None}}
                self.api.patch(obj["kind"], meta["name"], patch, meta.get("namespace", ""))


_SPARED = {"Service": {"fieldSelector": "metadata.name!=kubernetes"}}


def _is_system(namespace: str) -> bool:
    return namespace in (NAMESPACE, "kube-system", "local-path-storage")


def run(
    *command: str | Path, stdin: str | None = None, check: bool = True
) -> subprocess.CompletedProcess[str]:
    """Run a command to its end. A failure shows what it printed."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    if check and done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done
