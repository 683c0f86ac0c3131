"""Merges kubeconfig files and chooses a context by kubectl's rules (client-go's tools/clientcmd/loader.go).

The commands that we print are run by kubectl, so both must mean the same cluster and user. The official
Python client differs: it takes `current-context` from the last file instead of the first, and drops `as`.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec

from stowage.kube.errors import KubeError


class _Part(msgspec.Struct, rename="kebab", frozen=True):
    pass


class Extension(_Part, frozen=True):
    name: str = ""
    extension: Any = None


class Cluster(_Part, frozen=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[Extension] | None = None


class Variable(_Part, frozen=True):
    name: str
    value: str = ""


class Exec(_Part, frozen=True, rename="camel"):
    command: str
    api_version: str
    args: list[str] | None = None
    env: list[Variable] | None = None
    install_hint: str = ""
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""
    provide_cluster_info: bool = False


class User(_Part, frozen=True):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    exec: Exec | None = None
    auth_provider: dict[str, Any] | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] | None = None
    as_user_extra: dict[str, list[str]] | None = None


class _Context(_Part, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(_Part, frozen=True):
    """An item of `clusters`, `users` or `contexts`."""

    name: str = ""
    cluster: Cluster | None = None
    user: User | None = None
    context: _Context | None = None


class _File(_Part, frozen=True):
    current_context: str | None = None
    clusters: list[_Entry] | None = None
    users: list[_Entry] | None = None
    contexts: list[_Entry] | None = None


class Context(msgspec.Struct, frozen=True):
    """A context with the cluster and user that it names. Their paths are absolute."""

    name: str
    namespace: str
    cluster: Cluster
    user: User
    files: tuple[Path, ...]
    """The kubeconfig files that were merged."""


def paths(explicit: str | None) -> list[Path]:
    """`--kubeconfig` names one file. Without it, `KUBECONFIG` lists some, or else there is the default."""
    listed = [explicit] if explicit else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    named = [each for each in listed if each] or ["~/.kube/config"]
    return list(dict.fromkeys(Path(os.path.expanduser(each)).absolute() for each in named))


def choose(candidates: Sequence[Path], name: str | None) -> Context:
    """The context of that name, or the current one. The first file to set a value or to use a name wins."""
    files = {path: _read(path) for path in candidates if path.exists()}
    if not files:
        raise KubeError("there is no such file")
    contexts = _first_of_each_name((path, file.contexts) for path, file in files.items())
    clusters = _first_of_each_name((path, file.clusters) for path, file in files.items())
    users = _first_of_each_name((path, file.users) for path, file in files.items())

    name = name or next((file.current_context for file in files.values() if file.current_context), None)
    if name is None or name not in contexts:
        wrong = f"it has no context {name}" if name else "it has no current-context"
        raise KubeError(f"{wrong}; choose one with --context: {', '.join(contexts) or 'there are none'}")
    context = contexts[name][1].context or _Context()
    folder, entry = clusters.get(context.cluster, (Path(), _Entry()))
    if not (entry.cluster and entry.cluster.server):
        raise KubeError(f"context {name} names the cluster {context.cluster!r}, which has no server")
    authority = _absolute(folder, entry.cluster.certificate_authority)
    cluster = msgspec.structs.replace(entry.cluster, certificate_authority=authority)
    folder, entry = users.get(context.user, (Path(), _Entry()))
    user = _with_absolute_paths(entry.user or User(), folder)
    return Context(name, context.namespace or "default", cluster, user, tuple(files))


def _read(path: Path) -> _File:
    import yaml  # A pod has no kubeconfig, and starts sooner without this.

    try:
        return msgspec.convert(yaml.load(path.read_bytes(), yaml.CSafeLoader) or {}, _File)
    except msgspec.ValidationError as error:
        raise KubeError(f"{path.name} is malformed: {error}") from None
    except (yaml.YAMLError, ValueError):  # The parser's message quotes the file, and so perhaps a token.
        raise KubeError(f"{path.name} is not valid YAML") from None


def _first_of_each_name(lists: Iterable[tuple[Path, list[_Entry] | None]]) -> dict[str, tuple[Path, _Entry]]:
    """Each entry comes with its file's folder, which the paths in it are relative to."""
    found: dict[str, tuple[Path, _Entry]] = {}
    for path, entries in lists:
        for entry in entries or ():
            found.setdefault(entry.name, (path.parent, entry))
    return found


def _absolute(folder: Path, path: str) -> str:
    return path and str(folder / path)


def _with_absolute_paths(user: User, folder: Path) -> User:
    plugin = user.exec
    if plugin and os.path.dirname(plugin.command):  # A bare name is looked up in PATH.
        plugin = msgspec.structs.replace(plugin, command=_absolute(folder, plugin.command))
    return msgspec.structs.replace(
        user,
        token_file=_absolute(folder, user.token_file),
        client_certificate=_absolute(folder, user.client_certificate),
        client_key=_absolute(folder, user.client_key),
        exec=plugin,
    )
