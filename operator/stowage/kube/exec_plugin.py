"""Runs a kubeconfig's credential plugin as kubectl does (client-go's plugin/pkg/client/auth/exec).

The plugin writes its prompts to our standard error, and may read our standard input if that is a terminal.
So it can ask for a code or show a login link while our standard output is piped.
"""

import base64
import os
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import msgspec

from stowage.kube.errors import KubeError
from stowage.kube.kubeconfig import Cluster, Exec

_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"


class Issued(msgspec.Struct, rename="camel", frozen=True):
    """The `status` of an ExecCredential. The certificate and key are PEM."""

    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct):
    status: Issued


def run_plugin(plugin: Exec, cluster: Cluster) -> Issued:
    name = f"the credential plugin {plugin.command}"
    interactive = plugin.interactive_mode != "Never" and bool(sys.stdin and sys.stdin.isatty())
    if plugin.interactive_mode == "Always" and not interactive:
        raise KubeError(f"{name} has interactiveMode Always, and standard input is not a terminal")
    if not (program := shutil.which(plugin.command)):
        raise KubeError(f"{name} is not installed. {plugin.install_hint}".strip())

    spec: dict[str, object] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    variables = {each.name: each.value for each in plugin.env or ()}
    done = subprocess.run(
        [program, *(plugin.args or ())],
        stdin=None if interactive else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        env=os.environ | variables | {"KUBERNETES_EXEC_INFO": request.decode()},
    )
    if done.returncode:
        raise KubeError(f"{name} failed with exit status {done.returncode}")
    try:
        issued = msgspec.json.decode(done.stdout, type=_ExecCredential).status
    except ValueError:
        raise KubeError(f"{name} did not print an ExecCredential") from None
    if not (issued.token or (issued.client_certificate_data and issued.client_key_data)):
        raise KubeError(f"{name} gave neither a token nor a certificate with its key")
    return issued


def _cluster_info(cluster: Cluster) -> dict[str, object]:
    authority = cluster.certificate_authority_data
    if cluster.certificate_authority and not authority:
        authority = base64.b64encode(Path(cluster.certificate_authority).read_bytes()).decode()
    extensions = {each.name: each.extension for each in cluster.extensions or ()}
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": authority,
        "proxy-url": cluster.proxy_url,
        "config": extensions.get(_CLUSTER_EXTENSION),
    }
    return {field: value for field, value in info.items() if value}
