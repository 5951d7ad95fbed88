"""Finds plugins by entry point. The bundled ones arrive the same way as anyone else's."""

import inspect
import logging
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from importlib.metadata import EntryPoint, distributions
from typing import Any

import msgspec
from msgspec import Struct

from socialcrawl.config.guard import FAULTS_OF_PLUGINS, checked
from socialcrawl.config.settings import Schema, Settings
from socialcrawl.plugin.behaviour import Behaviour
from socialcrawl.plugin.exporter import Exporter
from socialcrawl.plugin.extractor import Extractor
from socialcrawl.plugin.fetcher import Fetcher
from socialcrawl.plugin.importer import Importer
from socialcrawl.plugin.platform import Endpoint, Platform, Quota
from socialcrawl.plugin.processor import Processor
from socialcrawl.plugin.rule import Rule
from socialcrawl.util.diagnostics import redacted
from socialcrawl.util.errors import SocialcrawlError

BUNDLED = "socialcrawl"
BASES: dict[str, tuple[type, ...]] = {
    "extractor": (Platform, Extractor),
    "rule": (Rule,),
    "processor": (Processor,),
    "fetcher": (Fetcher,),
    "behaviour": (Behaviour,),
    "importer": (Importer,),
    "exporter": (Exporter,),
}
# These act by themselves, so each collection keeps its own set. The others act only when the operator asks.
KEPT_KINDS = ("extractor", "rule", "processor", "fetcher", "behaviour")
log = logging.getLogger(__name__)


class PluginInfo(Struct, frozen=True):
    kind: str
    name: str  # of its entry point
    package: str  # empty for one that a format 1 collection used, and that is not installed
    version: str

    def is_same_plugin(self, other: "PluginInfo") -> bool:
        return (self.kind, self.name, self.package) == (other.kind, other.name, other.package)

    def __str__(self) -> str:
        origin = f"{self.package} {self.version}" if self.package else "as used with socialcrawl 0.1.0"
        return f"the {self.kind} {self.name} ({origin})"


class Installed:
    def __init__(self, info: PluginInfo, point: EntryPoint) -> None:
        self.info = info
        self._point = point

    @cached_property
    def _loaded(self) -> tuple[Any, str]:
        try:
            found = self._point.load()
            _check_class(found, BASES[self.info.kind])
        except FAULTS_OF_PLUGINS as error:
            log.info("%s does not load", self.info, exc_info=error)
            return None, redacted(repr(error))
        return found, ""

    @property
    def problem(self) -> str:
        """Why it does not load; empty if it does."""
        return self._loaded[1]

    def load(self) -> Any:
        if self.problem:
            raise SocialcrawlError(f"{self.info} does not load: {self.problem}. Add -v for the traceback")
        return self._loaded[0]


def _check_class(found: Any, bases: tuple[type, ...]) -> None:
    if not isinstance(found, type) or not issubclass(found, bases):
        raise TypeError(f"it is not a subclass of {' or '.join(base.__name__ for base in bases)}")
    plugin: Any = found
    if inspect.isabstract(plugin):
        raise TypeError(f"it lacks {', '.join(sorted(plugin.__abstractmethods__))}")
    if not isinstance(plugin.name, str) or len(plugin.name.split()) != 1 or not plugin.name.isprintable():
        raise TypeError("its name is not one word")
    if not isinstance(getattr(plugin, "order", 0), int | float):
        raise TypeError("its order is not a number")
    options = getattr(plugin, "Options", None)
    if options and msgspec.structs.fields(options) and plugin.name in Settings.__struct_fields__:
        raise TypeError(f"the settings under {plugin.name} are the core's")
    if issubclass(found, Platform):
        _check_platform(found)


def _check_platform(platform: type[Platform]) -> None:
    endpoints = checked(platform.endpoints, dict[str, Endpoint])
    for quota in checked(platform.quotas, list[Quota]):
        if quota.setting and not (platform.Options and quota.setting in platform.Options.__struct_fields__):
            raise TypeError(f"a quota names the setting {quota.setting}, which its Options lack")
    for texts in (
        platform.also_called,
        platform.credentials,
        platform.hosts,
        platform.quick_hosts,
        platform.unknowable,
    ):
        checked(texts, list[str])
    if platform.name == "web":
        raise TypeError("the name web stands for pages")
    if any(endpoint.of_account for endpoint in endpoints.values()) and "account" not in endpoints:
        raise TypeError("an endpoint has of_account, but there is no endpoint `account` to look accounts up")


@cache
def installed() -> list[Installed]:
    """Nothing is imported yet. The bundled come first, so that no other can take their names or addresses."""
    kinds = {f"socialcrawl.{kind}s": kind for kind in BASES}
    packages: dict[str, list[Installed]] = {}
    for distribution in distributions():
        if points := [point for point in distribution.entry_points if point.group in kinds]:
            about = distribution.metadata
            package, version = about["Name"].lower().replace("_", "-"), about["Version"]
            found = [Installed(PluginInfo(kinds[point.group], point.name, package, version), point) for point in points]
            packages.setdefault(package, found)  # the first on the path is the one that is imported
    everything = (plugin for found in packages.values() for plugin in found)
    return sorted(everything, key=lambda plugin: (plugin.info.package != BUNDLED, plugin.info.name))


def of_kinds(*kinds: str) -> list[Installed]:
    return [plugin for plugin in installed() if plugin.info.kind in kinds]


def find(info: PluginInfo) -> Installed | None:
    """In any version."""
    return next((plugin for plugin in installed() if plugin.info.is_same_plugin(info)), None)


def named(kind: str, name: str) -> Installed | None:
    return next((plugin for plugin in of_kinds(kind) if plugin.info.name == name), None)


def default_set() -> list[PluginInfo]:
    """What a new collection starts with: all that loads."""
    return first_of_each_name(plugin for plugin in of_kinds(*KEPT_KINDS) if not plugin.problem)


def first_of_each_name(plugins: Iterable[Installed]) -> list[PluginInfo]:
    chosen: dict[tuple[str, str], PluginInfo] = {}
    for plugin in plugins:
        chosen.setdefault((plugin.info.kind, plugin.load().name), plugin.info)
    return list(chosen.values())


def sections_of(classes: list[Any]) -> Mapping[str, type[Struct]]:
    return {plugin.name: plugin.Options for plugin in reversed(classes) if getattr(plugin, "Options", None)}


@cache
def schema() -> Schema:
    """The settings of the core, and of every installed plugin that loads."""
    return Schema(sections_of([plugin.load() for plugin in of_kinds(*KEPT_KINDS) if not plugin.problem]))
