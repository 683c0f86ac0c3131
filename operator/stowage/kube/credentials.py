"""Where the API server is and who we are: from a kubeconfig, or from the pod's ServiceAccount.

All of this may block. The `kubernetes` package is imported only where few users need it, because that takes a
sixth of the time from our start to our first binding.
"""

import base64
import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import getproxies

import msgspec

from stowage.kube import kubeconfig
from stowage.kube.errors import KubeError
from stowage.kube.exec_plugin import Issued, run_plugin
from stowage.kube.kubeconfig import Cluster, Context, User
from stowage.kube.tls import Tls
from stowage.kube.urls import Url, ascii_host

__all__ = ["Credentials", "KubeError", "Source"]

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_LOOPBACK = "localhost,127.0.0.0/8,::1"
_EARLY_RENEWAL = 90
"""Seconds before a plugin's credentials expire. The client looks at them once a minute."""


@dataclass(frozen=True)
class Credentials:
    context: Context
    """In a pod, it has no name and no files."""
    server: str
    """As it was written, for people."""
    url: Url
    tls: Tls
    tls_server_name: str | None
    proxy: Url | None
    _authorization: Callable[[], str]
    _expires: float = math.inf
    problem: str = ""
    """Why the credential plugin gave us nothing. It may succeed the next time."""

    @property
    def expiring(self) -> bool:
        """They should be loaded again."""
        return bool(self.problem) or time.time() > self._expires - _EARLY_RENEWAL

    def headers(self) -> list[tuple[str, str]]:
        """Who we are, and whom we act as. A token file is read anew, since the kubelet rotates it."""
        try:
            authorization = self._authorization()
        except (OSError, ValueError) as error:
            raise KubeError(f"cannot refresh the token: {error}") from None
        signed = [("Authorization", authorization)] if authorization else []
        headers = [*signed, *_impersonation(self.context.user)]
        for name, value in headers:
            if not value.isprintable():  # A line break would start another header.
                raise KubeError(f"the credentials have a control character in the value for {name}")
        return headers

    def describe(self) -> str:
        """Which cluster this is, for a person."""
        parts, user = urlsplit(self.server), self.context.user.as_user
        server = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        where = f"context {self.context.name}" if self.context.name else "the pod's own cluster"
        return f"{where} at {server}" + (f", as {user}" if user else "")

    def kubectl(self) -> list[str]:
        """The start of a command that reaches this cluster from any shell, whatever is current there.

        The files are pinned along with the context, because two kubeconfigs often use the same context name.
        """
        files, context = self.context.files, f"--context={self.context.name}"
        if len(files) > 1:  # Only the variable can name several.
            return ["env", f"KUBECONFIG={os.pathsep.join(map(str, files))}", "kubectl", context]
        return ["kubectl", f"--kubeconfig={files[0]}", context] if files else ["kubectl"]


@dataclass(frozen=True)
class Source:
    """A kubeconfig and its context. With neither, and no `KUBECONFIG`, a pod uses its ServiceAccount."""

    kubeconfig: str | None = None
    context: str | None = None

    def load(self) -> Credentials:
        try:
            if self._in_cluster:
                return _credentials(_pod_context())
            return _credentials(kubeconfig.choose(kubeconfig.paths(self.kubeconfig), self.context))
        except (KubeError, OSError, ValueError) as error:
            raise KubeError(f"cannot load credentials from {self}: {error}") from None

    def pinned_to(self, credentials: Credentials) -> "Source":
        """A source that keeps to that context if someone changes the current one."""
        return replace(self, context=credentials.context.name or None)

    @property
    def _in_cluster(self) -> bool:
        named = self.kubeconfig or self.context or os.environ.get("KUBECONFIG")
        return not named and bool(os.environ.get("KUBERNETES_SERVICE_HOST"))

    def __str__(self) -> str:
        if self._in_cluster:
            return "the pod's ServiceAccount"
        return f"kubeconfig {os.pathsep.join(map(str, kubeconfig.paths(self.kubeconfig)))}"


def _pod_context() -> Context:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt"))
    return Context("", "default", cluster, User(token_file=str(SERVICE_ACCOUNT / "token")), ())


def _credentials(context: Context) -> Credentials:
    cluster, server = context.cluster, context.cluster.server.rstrip("/")
    # Like kubectl, send no secret over plain HTTP, which is how `kubectl proxy` is reached.
    user = context.user if server.startswith("https:") else User()
    certificate = _data_or_file(user.client_certificate_data, user.client_certificate)
    key = _data_or_file(user.client_key_data, user.client_key)
    authority = _data_or_file(cluster.certificate_authority_data, cluster.certificate_authority)
    issued, problem = Issued(), ""
    if user.exec and not (user.token or user.token_file or user.username or certificate):
        try:
            issued = run_plugin(user.exec, cluster)
        except KubeError as error:
            problem = str(error)
        certificate, key = issued.client_certificate_data.encode(), issued.client_key_data.encode()
    return Credentials(
        context,
        server,
        Url.parse(server, "the cluster's server"),
        Tls(authority, not cluster.insecure_skip_tls_verify, certificate, key),
        ascii_host(cluster.tls_server_name) or None,
        _proxy(cluster.proxy_url or _proxy_of_environment(server)),
        _authorization(user, issued.token),
        issued.expiration_timestamp.timestamp() if issued.expiration_timestamp else math.inf,
        problem,
    )


def _authorization(user: User, issued_token: str) -> Callable[[], str]:
    """What gives the value of the Authorization header, which is empty if there is none."""
    if user.token_file:
        return lambda: f"Bearer {Path(user.token_file).read_text().strip()}"
    if token := (user.token or issued_token).strip():
        return lambda: f"Bearer {token}"
    if user.auth_provider:
        return _auth_provider(user)
    if user.username:
        return lambda: f"Basic {base64.b64encode(f'{user.username}:{user.password}'.encode()).decode()}"
    return lambda: ""


def _auth_provider(user: User) -> Callable[[], str]:
    """The `oidc` and `gcp` providers that came before exec plugins. The official client refreshes these."""
    import kubernetes

    official: Any = kubernetes  # Its functions have no annotations.
    config = {
        "clusters": [{"name": "only", "cluster": {}}],
        "users": [{"name": "only", "user": {"auth-provider": msgspec.to_builtins(user.auth_provider)}}],
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
    }

    def authorization() -> str:
        loaded = official.client.Configuration()
        try:
            official.config.load_kube_config_from_dict(config, "only", loaded, persist_config=False)
            return str(loaded.get_api_key_with_prefix("BearerToken") or "")
        except Exception as error:  # It lets through whatever a malformed token causes, and may quote it.
            raise KubeError(f"the kubeconfig's auth-provider failed ({type(error).__name__})") from None

    return authorization


def _impersonation(user: User) -> Iterator[tuple[str, str]]:
    if user.as_user:
        yield "Impersonate-User", user.as_user
    if user.as_uid:
        yield "Impersonate-Uid", user.as_uid
    for group in user.as_groups or ():
        yield "Impersonate-Group", group
    for key, values in (user.as_user_extra or {}).items():
        yield from ((f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values)


def _proxy(text: str | None) -> Url | None:
    return Url.parse(text if "://" in text else f"http://{text}", "the proxy") if text else None


def _proxy_of_environment(server: str) -> str | None:
    """As in Go clients, loopback and whatever `NO_PROXY` lists, address ranges included, are exempt."""
    proxies = getproxies()
    if not (proxy := proxies.get(urlsplit(server).scheme)):
        return None
    from kubernetes.client.rest import should_bypass_proxies

    return None if should_bypass_proxies(server, f"{proxies.get('no', '')},{_LOOPBACK}") else proxy


def _data_or_file(data: str, path: str) -> bytes:
    if data:
        return base64.b64decode(data)
    return Path(path).read_bytes() if path else b""
