"""The settings of one run, and the plugins set up with them."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import msgspec

from socialcrawl.config import registry
from socialcrawl.config.chain import Chain
from socialcrawl.config.guard import Faults, Guarded, constructed
from socialcrawl.config.guarded_platform import GuardedPlatform
from socialcrawl.config.registry import Installed, PluginInfo
from socialcrawl.config.settings import Schema, is_live
from socialcrawl.plugin.behaviour import Behaviour
from socialcrawl.plugin.extractor import Extractor
from socialcrawl.plugin.fetcher import Fetcher
from socialcrawl.plugin.importer import Importer
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.platform import Endpoint, Platform
from socialcrawl.plugin.processor import Processor
from socialcrawl.plugin.rule import Rule
from socialcrawl.plugin.scope import Prefixes
from socialcrawl.util.errors import InputError, SocialcrawlError

_BARE_NAME = re.compile(r"@?[\w.-]+")
_FEDERATED_NAME = re.compile(r"@[\w.-]+@[\w.:-]+")


class Plugins:
    def __init__(
        self,
        values: Mapping[str, Any],
        env: Mapping[str, str] = os.environ,
        used: Sequence[PluginInfo] | None = None,
        faults: Faults | None = None,
    ) -> None:
        """`used` is a collection's set. Without it, every plugin that loads is used."""
        found = require(registry.default_set() if used is None else used)
        self.used = [plugin.info for plugin in found]  # with the versions that are installed now
        self.values = dict(values)
        self.faults = faults or Faults()
        self._env = env
        self._classes = [plugin.load() for plugin in found]
        self._importers: dict[str, Guarded[Importer]] = {}
        schema = Schema(registry.sections_of(self._classes))
        self.setting_names = schema.types.keys()
        self.option_names = self.setting_names - Schema({}).types.keys()  # the plugins' own
        self.settings, self._options = schema.build(values)
        self.extractors: list[Guarded[Extractor]] = [self._set_up(cls, "extractor") for cls in self._of(Extractor)]
        self.platforms = {
            cls.name: GuardedPlatform(cls, self._options.get(cls.name), env, self.faults) for cls in self._of(Platform)
        }
        platforms = self.platforms.values()
        # One that any host may run gets only the URLs that the others leave.
        self._by_claim = sorted(platforms, key=lambda platform: platform.federated)
        self._with_post_aliases = [platform for platform in platforms if platform.links_are_pages]
        self.default_platform = next((platform for platform in platforms if platform.takes_bare_handles), None)
        self._by_claim_to_names = [p for p in platforms if p is self.default_platform or p.domain_handles]

    @classmethod
    def known(cls, values: Mapping[str, Any], used: Sequence[PluginInfo], faults: Faults | None = None) -> "Plugins":
        """From the settings of an earlier run, whose plugins may since have lost some."""
        return cls(
            {key: value for key, value in values.items() if key in registry.schema().types}, used=used, faults=faults
        )

    def with_values(self, values: Mapping[str, Any]) -> "Plugins":
        return Plugins(values, self._env, self.used, self.faults)

    def change(self, values: Mapping[str, Any]) -> None:
        """Only of the settings that `is_live` names. In place, since a running harvest holds on to their sections."""
        fresh = Schema(registry.sections_of(self._classes)).build(values)[0]
        if fresh.scope != self.settings.scope:
            vars(self)["rules"] = self.with_values(values).rules
        for section, _, name in (key.partition(".") for key in {*values, *self.values} if is_live(key)):
            setattr(getattr(self.settings, section), name, getattr(getattr(fresh, section), name))
        self.values = dict(values)

    def _of(self, base: type) -> list[Any]:
        return [cls for cls in self._classes if issubclass(cls, base)]

    def _set_up(self, cls: Any, kind: str, *arguments: Any) -> Guarded[Any]:
        return Guarded(constructed(cls, kind, self.faults, *arguments), cls.name, kind, self.faults)

    def _in_order(self, base: type, kind: str, *arguments: Any) -> list[Guarded[Any]]:
        classes = sorted(self._of(base), key=lambda cls: (cls.order, cls.name))
        return [self._set_up(cls, kind, self._options.get(cls.name), *deepcopy(arguments)) for cls in classes]

    @cached_property
    def rules(self) -> Chain:
        return Chain(self._in_order(Rule, "rule", self.settings.scope))

    @cached_property
    def processors(self) -> list[Guarded[Processor]]:
        return self._in_order(Processor, "processor")

    @cached_property
    def fetchers(self) -> list[Guarded[Fetcher]]:
        return self._in_order(Fetcher, "fetcher")

    @cached_property
    def behaviours(self) -> list[Guarded[Behaviour]]:
        return self._in_order(Behaviour, "behaviour")

    def importer(self, name: str) -> Guarded[Importer]:
        if name not in self._importers:
            plugin = registry.named("importer", name)
            if plugin is None:
                raise SocialcrawlError(f"the importer {name} is needed to read what it imported, and is not installed")
            self._importers[name] = self._set_up(plugin.load(), "importer")
        return self._importers[name]

    def set_up_all(self) -> None:
        """A plugin that cannot be set up must say so before a harvest starts."""
        _ = self.rules, self.processors, self.fetchers, self.behaviours

    @cached_property
    def included(self) -> Prefixes:
        return Prefixes(self.settings.scope.include)

    @cached_property
    def profile_urls(self) -> dict[str, str]:
        """Of the social sites that are only crawled as pages."""
        sites = (site for cls in self._of(Extractor) for site in cls.profile_urls.items())
        return {name: url for name, url in sites if name not in self.seedable}

    @property
    def seedable(self) -> dict[str, GuardedPlatform]:
        """Those that have calls. Others' posts are only imported."""
        return {name: platform for name, platform in self.platforms.items() if platform.endpoints}

    @cached_property
    def login_hosts(self) -> list[str]:
        return [host for cls in self._of(Extractor) for host in cls.login_hosts]

    @property
    def scope_digest(self) -> str:
        return scope_digest((cls.name for cls in self._of(Rule)), self.values)

    def endpoint(self, ref: Ref) -> Endpoint:
        return self.platforms[ref.platform].endpoints[ref.kind]

    def can_ask(self, ref: Ref) -> bool:
        """False for what was queued or seeded before its plugin was removed or changed."""
        return ref.platform in self.platforms and ref.kind in self.platforms[ref.platform].endpoints

    def can_read(self, ref: Ref, is_segment: bool) -> bool:
        """Whether what was captured for `ref` can be extracted again."""
        return ref.platform in self.platforms if is_segment else self.can_ask(ref)

    def post_named_by(self, url: str) -> Ref | None:
        """One that no call can be made for by this URL. It may be held all the same."""
        names = ((platform.name, platform.post_alias(url)) for platform in self._with_post_aliases)
        return next((Ref(platform, "post", alias) for platform, alias in names if alias), None)

    def recognise(self, text: str) -> Ref | None:
        """What some platform makes of a URL or a name. Raises ValueError if it finds it unusable."""
        # Many platforms could read @name or example.org. They get to only where the seed list names them.
        platforms = self._by_claim_to_names if _BARE_NAME.fullmatch(text) else self._by_claim
        if _FEDERATED_NAME.fullmatch(text):
            platforms = [platform for platform in platforms if platform.federated]
        for platform in platforms:
            if ref := platform.recognise(text):
                return ref
        return None


def require(used: Sequence[PluginInfo]) -> list[Installed]:
    """Raises unless all are installed and load."""
    found: dict[tuple[str, str], Installed] = {}
    for info in used:
        plugin = registry.find(info)
        if plugin is None or plugin.problem:
            trouble = f"does not load: {plugin.problem}" if plugin else "is not installed"
            raise SocialcrawlError(
                f"the collection uses {info}, which {trouble}. Install a version that works, or do without it:"
                f" socialcrawl plugins COLLECTION --remove {info.name}"
            )
        rival = found.setdefault((info.kind, plugin.load().name), plugin)
        if rival is not plugin:
            raise InputError(f"{info} and {rival.info} have one name, so a collection can use only one of them")
    return [plugin for plugin in registry.installed() if plugin in found.values()]


def scope_digest(rule_names: Iterable[str], values: Mapping[str, Any]) -> str:
    """Changes whenever a verdict, or what is followed from a post, might."""
    rules = sorted(rule_names)
    sections = ("scope", "discover", *rules)
    relevant = {
        key: value
        for key, value in sorted(values.items())
        if key.partition(".")[0] in sections or "robots" in key or key == "web.hops"
    }
    return hashlib.sha256(msgspec.json.encode([rules, relevant])).hexdigest()[:16]
