"""Finds plugins by entry point. The bundled ones arrive the same way as anyone else's."""

import os
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.metadata import entry_points
from typing import Any

from socialcrawl.config.chain import Chain
from socialcrawl.config.settings import Schema
from socialcrawl.plugin.extractor import Extractor
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.platform import Endpoint, Platform
from socialcrawl.plugin.rule import Rule
from socialcrawl.plugin.scope import Prefixes
from socialcrawl.util.errors import InputError, SocialcrawlError


@cache
def installed() -> list[Any]:
    classes = []
    points = entry_points()
    for group in ("socialcrawl.extractors", "socialcrawl.rules"):
        for point in sorted(points.select(group=group), key=lambda point: point.name):
            try:
                classes.append(point.load())
            except Exception as error:
                raise SocialcrawlError(f"the plugin {point.name} ({point.value}) does not load: {error!r}") from error
    return classes


@cache
def schema() -> Schema:
    return Schema({plugin.name: plugin.Options for plugin in installed() if getattr(plugin, "Options", None)})


class Plugins:
    """The settings of one run, and the plugins set up with them."""

    def __init__(self, values: Mapping[str, Any], env: Mapping[str, str] = os.environ) -> None:
        self.values = dict(values)
        self.settings, self._options = schema().build(values)
        self.extractors: list[Extractor] = [plugin() for plugin in installed() if issubclass(plugin, Extractor)]
        self.platforms: dict[str, Platform] = {
            plugin.name: plugin(self._options.get(plugin.name), env)
            for plugin in installed()
            if issubclass(plugin, Platform)
        }
        self._by_claim = sorted(self.platforms.values(), key=lambda platform: platform.federated)

    @classmethod
    def known(cls, values: Mapping[str, Any]) -> "Plugins":
        """From the settings of an earlier run, whose plugins may since have been removed."""
        return cls({key: value for key, value in values.items() if key in schema().types})

    @cached_property
    def rules(self) -> Chain:
        rules = []
        for plugin in installed():
            if issubclass(plugin, Rule):
                try:
                    rule = plugin(self._options.get(plugin.name), self.settings.scope)
                except ValueError as error:
                    raise InputError(str(error)) from None
                if rule.applies:
                    rules.append(rule)
        return Chain(rules)

    @cached_property
    def included(self) -> Prefixes:
        return Prefixes(self.settings.scope.include)

    def endpoint(self, ref: Ref) -> Endpoint:
        return self.platforms[ref.platform].endpoints[ref.kind]

    def recognise(self, text: str) -> Ref | None:
        """What some platform makes of a URL or a name. Raises ValueError if it finds it unusable."""
        # One that any host may run gets only what the others leave: twitter.com/@name is not its own.
        for platform in self._by_claim:
            if ref := platform.recognise(text):
                return ref
        return None
