"""The table that `socialcrawl plugins` prints."""

from collections.abc import Iterator, Sequence
from typing import Any

from socialcrawl.config import registry
from socialcrawl.config.registry import Installed, PluginInfo
from socialcrawl.plugin.platform import Platform


def plugin_lines(used: Sequence[PluginInfo] | None) -> Iterator[str]:
    """`used` is a collection's set, if one was named."""
    rows = [(plugin.info, _state(plugin, used), plugin) for plugin in registry.installed()]
    gone = [(info, "USED, BUT NOT INSTALLED", None) for info in used or () if not registry.find(info)]
    for info, state, plugin in sorted([*rows, *gone], key=lambda row: list(registry.BASES).index(row[0].kind)):
        yield f"{info.kind:<10} {info.name:<15} {f'{info.package} {info.version}':<22} {state}".rstrip()
        if plugin and not plugin.problem and issubclass(plugin.load(), Platform):
            yield from (f"{'':<12}{line}" for line in _terms(plugin.load()))


def _state(plugin: Installed, used: Sequence[PluginInfo] | None) -> str:
    notes = []
    if used is not None and plugin.info.kind in registry.KEPT_KINDS:
        recorded = next(filter(plugin.info.is_same_plugin, used), None)
        notes.append("used" if recorded else "not used")
        if recorded and recorded != plugin.info:
            notes.append(f"last at {recorded.version}")
    if plugin.problem:
        notes.append(f"DOES NOT LOAD: {plugin.problem}")
    return ", ".join(notes)


def _terms(platform: Any) -> Iterator[str]:
    if platform.takes_bare_handles:
        yield "takes bare handles, unless seeds.platform is set"
    if prices := [f"{kind} ${endpoint.price:.3g}" for kind, endpoint in platform.endpoints.items() if endpoint.price]:
        yield f"the most that one result can cost: {', '.join(prices)}"
    if platform.quotas:
        yield f"quotas: {'; '.join(map(str, platform.quotas))}"
    yield from (f"cannot be known: {line}" for line in platform.unknowable)
