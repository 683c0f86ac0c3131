"""Fetches programs from conda-forge on first use, so that nobody has to install them.

Each package gets a folder of its own under `.tools/`, or under `$STOWAGE_TOOLS_DIR`.
"""

import asyncio
import fcntl
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rattler
from rattler.exceptions import SolverError

TOOLS_DIR = Path(os.environ.get("STOWAGE_TOOLS_DIR") or Path(__file__).parent.parent / ".tools")
KUBERNETES_VERSION = os.environ.get("STOWAGE_KUBERNETES_VERSION") or "1.34.3"

_PACKAGES = {
    "kube-apiserver": "kubernetes-server=={version}",
    "kube-controller-manager": "kubernetes-server=={version}",
    "kube-scheduler": "kubernetes-server=={version}",
    "kubectl": "kubernetes-client==1.34.3",
    "etcd": "etcd>=3.4",
    "helm": "kubernetes-helm>=4",
    "prometheus": "prometheus>=2.34",
    "actionlint": "actionlint>=1.7",
    "kind": "kubernetes-kind>=0.31",
    "buildah": "buildah>=1.43",
}


class ToolError(Exception):
    """A program is not to be had on this platform."""


def tool(name: str, version: str = KUBERNETES_VERSION) -> Path:
    """The path of a program, fetched if need be. `version` applies to the Kubernetes servers."""
    spec = _PACKAGES[name].format(version=version)
    prefix = TOOLS_DIR / re.sub(r"[=>]+", "-", spec)
    complete = prefix / ".complete"
    if not complete.exists():
        prefix.mkdir(parents=True, exist_ok=True)
        with (TOOLS_DIR / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                print(f"Fetching {spec} from conda-forge ...", file=sys.stderr)
                with ThreadPoolExecutor() as thread:  # the caller may have an event loop of its own
                    thread.submit(asyncio.run, _install(spec, prefix)).result()
                complete.touch()
    return prefix / "bin" / name


async def _install(spec: str, prefix: Path) -> None:
    try:
        packages = await rattler.solve(
            ["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()
        )
    except SolverError as error:
        raise ToolError(
            f"conda-forge has no {spec} for this platform. "
            "With Docker, `make e2e-kind` runs the end-to-end tests on kind instead."
        ) from error
    await rattler.install(packages, prefix, show_progress=False)
