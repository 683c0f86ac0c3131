"""A KubeSchedulerConfiguration, from v1alpha2 to v1, read and written as kube-scheduler does."""

from typing import Any, TypeVar

from pydantic import Field, ValidationError

from stowage.model.names import CLUSTER_SCHEDULER
from stowage.model.schema import Flag, problems
from stowage.offline.configuration.arguments import (
    ANY_CASE,
    TYPES,
    V1,
    V1ALPHA2,
    V1BETA1,
    V1BETA2,
    Integer,
    Section,
)

KIND = "KubeSchedulerConfiguration"

S = TypeVar("S", bound=Section)


class Refused(Exception):
    """The configuration is invalid, or asks for what Stowage cannot do. Each argument is one cause."""


class Plugin(Section):
    name: str
    weight: Integer | None = None


class PluginSet(Section):
    enabled: list[Plugin] | None = None
    disabled: list[Plugin] | None = None


class PluginConfig(Section):
    name: str
    args: Any = None
    """A `Section` for a plugin that this version knows; for any other, whatever the file said."""


class Profile(Section):
    scheduler_name: str | None = None
    percentage_of_nodes_to_score: Integer | None = None
    plugins: dict[str, PluginSet | None] | None = None
    plugin_config: list[PluginConfig] | None = None

    def arguments(self, plugin: str, shape: type[S]) -> S:
        """The plugin's arguments, or its defaults."""
        given = (c.args for c in self.plugin_config or () if c.name == plugin and isinstance(c.args, shape))
        return next(given, shape())


class ClientConnection(Section):
    accept_content_types: str = ""
    burst: Integer = 0
    content_type: str = ""
    kubeconfig: str = ""
    qps: float = 0


class LeaderElection(Section):
    leader_elect: Flag | None = None
    lease_duration: str = "0s"
    renew_deadline: str = "0s"
    resource_lock: str = ""
    resource_name: str = ""
    resource_namespace: str = ""
    retry_period: str = "0s"


class Configuration(Section):
    api_version: str = V1
    kind: str = KIND
    client_connection: ClientConnection = Field(default_factory=ClientConnection)
    leader_election: LeaderElection = Field(default_factory=LeaderElection)
    delay_cache_until_active: Flag | None = None
    enable_contention_profiling: Flag | None = None
    enable_profiling: Flag | None = None
    parallelism: Integer | None = None
    percentage_of_nodes_to_score: Integer | None = None
    pod_initial_backoff_seconds: Integer | None = None
    pod_max_backoff_seconds: Integer | None = None
    extenders: list[dict[str, Any]] | None = None
    profiles: list[Profile] = Field(default_factory=list)


class _ServingConfiguration(Configuration):
    """Up to v1beta2, a configuration also said where kube-scheduler listens."""

    healthz_bind_address: str | None = None
    metrics_bind_address: str | None = None


class OldConfiguration(_ServingConfiguration):
    api_version: str = V1ALPHA2
    bind_timeout_seconds: Integer | None = None
    disable_preemption: Flag | None = None


_SHAPES: dict[str, type[Configuration]] = {
    V1ALPHA2: OldConfiguration,
    V1BETA1: _ServingConfiguration,
    V1BETA2: _ServingConfiguration,
}


def decode(document: dict[str, Any]) -> Configuration:
    """Type and default a configuration. Every profile that comes back has a name."""
    version = document.get("apiVersion")
    if not isinstance(version, str) or version not in TYPES:
        raise Refused(f"apiVersion: {version!r} is not read; use {V1}, or a version back to v1alpha2")
    configuration = _validated(_SHAPES.get(version, Configuration), document, "")
    given = configuration.profiles or [Profile()]
    profiles: dict[str, Profile] = {}
    for index, profile in enumerate(given):
        path = f"profiles[{index}]"
        name = profile.scheduler_name or (CLUSTER_SCHEDULER if len(given) == 1 else None)
        if name is None or name in profiles:
            raise Refused(f"{path}.schedulerName: each of several profiles needs a name of its own")
        typed = _typed(profile.plugin_config or [], version, path)
        profiles[name] = profile.model_copy(update={"scheduler_name": name, "plugin_config": typed or None})
    return configuration.model_copy(update={"profiles": list(profiles.values())})


def _typed(configs: list[PluginConfig], version: str, profile_path: str) -> list[PluginConfig]:
    typed: dict[str, PluginConfig] = {}
    for index, config in enumerate(configs):
        path = f"{profile_path}.pluginConfig[{index}]"
        if config.name in typed:
            raise Refused(f"{path}: {config.name} is configured twice")
        typed[config.name] = config
        if config.name in TYPES[version]:
            typed[config.name] = PluginConfig(name=config.name, args=_arguments(config, version, path))
    return list(typed.values())


def _arguments(config: PluginConfig, version: str, path: str) -> Section:
    args = {} if config.args is None else config.args
    if isinstance(args, dict):
        args = dict(args)
        for key, wanted in _header(config.name, version).items():
            if (found := args.pop(key, None)) and found != wanted:
                raise Refused(f"{path}: the args of {config.name} must have {key} {wanted}, not {found}")
    context = ANY_CASE if version == V1ALPHA2 else None
    return _validated(TYPES[version][config.name], args, f"{path}.args", context)


def _header(plugin: str, version: str) -> dict[str, str]:
    return {"apiVersion": version, "kind": f"{plugin}Args"}


def _validated(shape: type[S], value: object, path: str, context: str | None = None) -> S:
    try:
        return shape.model_validate(value, by_alias=True, by_name=False, context=context)
    except ValidationError as error:
        raise Refused(*problems(error, path)) from None


def encode(configuration: Configuration) -> dict[str, Any]:
    """The configuration as a document. Typed arguments get their own apiVersion and kind."""
    version = configuration.api_version
    document = configuration.as_json()
    for key, section in (
        ("clientConnection", configuration.client_connection),
        ("leaderElection", configuration.leader_election),
    ):
        # v1alpha2 wrote these two whole, zeros and all.
        document[key] = section.model_dump(by_alias=True, exclude_defaults=version != V1ALPHA2)
        if not document[key]:
            del document[key]
    for profile, written in zip(configuration.profiles, document["profiles"], strict=True):
        for config, entry in zip(profile.plugin_config or (), written.get("pluginConfig", ()), strict=True):
            if isinstance(config.args, Section):
                entry["args"] = _header(config.name, version) | _written(config.args, version)
    return document


def _written(args: Section, version: str) -> dict[str, Any]:
    written = args.as_json()
    if version == V1ALPHA2:
        # Its points and resources had no JSON names, so Go wrote those of the struct's fields.
        for key in written.keys() & {"shape", "resources"}:
            written[key] = [{name.capitalize(): value for name, value in row.items()} for row in written[key]]
    return written
