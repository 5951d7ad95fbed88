"""The plugins that a collection uses. It keeps them until it is told otherwise, whatever else is installed."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import msgspec

from socialcrawl.collection.folder import Collection
from socialcrawl.config import registry
from socialcrawl.config.plugins import Plugins, require, scope_digest
from socialcrawl.config.registry import Installed, PluginInfo
from socialcrawl.config.settings import Settings
from socialcrawl.plugin.platform import Platform
from socialcrawl.schema.tables import HARVESTS, SEEDS, Harvest
from socialcrawl.schema.target import WEB
from socialcrawl.store.base import Store
from socialcrawl.util.errors import InputError
from socialcrawl.util.files import write_json
from socialcrawl.util.logins import without_login

FORMAT = 1
_MAX_OUTSIDE_RULES = 12  # among which those of a format 1 collection are searched for


class _Record(msgspec.Struct):
    format: int
    plugins: list[PluginInfo]


def plugins_of(collection: Collection, store: Store | None) -> list[PluginInfo]:
    """A collection that has no harvest yet gets all that are installed."""
    path = collection.plugins_file
    if path.exists():
        try:
            record = msgspec.json.decode(path.read_bytes(), type=_Record)
        except ValueError as error:
            raise InputError(f"{path}: {error}. Remove it to go back to the plugins of the last harvest") from None
        if record.format > FORMAT:
            raise InputError(f"{path} was written by a newer socialcrawl; upgrade to read it")
        return record.plugins
    every = store.scan(HARVESTS) if store else _closed_harvests(collection)
    harvests = sorted((h for h in every if h.kind != "audit" and (h.plugins or h.settings)), key=lambda h: h.started)
    if not harvests:
        return registry.default_set()
    if harvests[-1].plugins:  # a machine that joins a shared store
        return [info for info in harvests[-1].plugins if info.kind in registry.KEPT_KINDS]
    return _of_format_1(harvests, store)


def _closed_harvests(collection: Collection) -> Iterator[Harvest]:
    for path in collection.records.glob("harvests/*.json"):
        yield msgspec.convert(msgspec.json.decode(path.read_bytes())["harvest"], Harvest)


def _of_format_1(harvests: Sequence[Harvest], store: Store | None) -> list[PluginInfo]:
    """Format 1 used all that was installed, and kept no list. One that has gone is known only by its traces."""
    # A platform whose links are pages is newer than format 1, where its seeds were pages too.
    default = [
        plugin.info
        for plugin in _loading(registry.default_set())
        if not getattr(plugin.load(), "links_are_pages", False)
    ]
    certain = [info for info in default if info.package == registry.BUNDLED or info.kind == "extractor"]
    outside = [info for info in default if info not in certain and info.kind == "rule"]
    rules = _rules_in_digest(harvests[-1], certain, outside)
    if rules is None and not harvests[-1].finished:  # it may have been cut off before it noted its scope
        rules = _rules_in_digest(harvests[-2], certain, outside) if len(harvests) > 1 else None
    if rules is None:
        rules = [*outside, PluginInfo("rule", "unknown", "", "")]
    installed = {WEB, *(plugin.load().name for plugin in _loading(certain))}
    seeded = {seed.ref.platform for seed in store.scan(SEEDS) if seed.active} if store else set()
    return [*certain, *rules, *(PluginInfo("extractor", name, "", "") for name in sorted(seeded - installed))]


def _rules_in_digest(
    harvest: Harvest, certain: Sequence[PluginInfo], outside: Sequence[PluginInfo]
) -> Sequence[PluginInfo] | None:
    """The digest of a harvest's scope covers its rules' names."""
    if not harvest.scope or len(outside) > _MAX_OUTSIDE_RULES:
        return outside
    names = {plugin.info: plugin.load().name for plugin in _loading([*certain, *outside]) if plugin.info.kind == "rule"}
    for count in range(len(outside) + 1):
        for rules in combinations(outside, count):
            tried = (names[info] for info in (*certain, *rules) if info in names)
            if scope_digest(tried, harvest.settings) == harvest.scope:
                return rules
    return None


def _loading(used: Iterable[PluginInfo]) -> list[Installed]:
    return [plugin for plugin in map(registry.find, used) if plugin and not plugin.problem]


def for_reading(used: Sequence[PluginInfo], harvests: Iterable[Harvest]) -> list[PluginInfo]:
    """Those that load, and the platforms that these harvests used: what they brought is still held."""
    sets = {tuple(harvest.plugins) for harvest in harvests}
    former = _loading(info for plugins in sets for info in plugins or registry.default_set())
    platforms = (plugin for plugin in former if issubclass(plugin.load(), Platform))
    return registry.first_of_each_name([*_loading(used), *platforms])


def changed_set(used: Sequence[PluginInfo], add: Sequence[str], remove: Sequence[str]) -> list[PluginInfo]:
    """Each is named as NAME, or as PACKAGE:NAME where two packages have one of that name."""

    def meant(name: str, among: Sequence[PluginInfo]) -> list[PluginInfo]:
        return [info for info in among if name in (info.name, f"{info.package}:{info.name}")]

    available = [plugin.info for plugin in registry.of_kinds(*registry.KEPT_KINDS)]
    for name in (*add, *remove):
        if not meant(name, available if name in add else [*available, *used]):
            raise InputError(
                f"no extractor, rule, processor, fetcher or behaviour is called {name}; see `socialcrawl plugins`"
            )
    result = [info for info in used if not any(meant(name, [info]) for name in remove)]
    for name in add:
        result += [info for info in meant(name, available) if not any(map(info.is_same_plugin, result))]
    return result


def change_plugins(
    collection: Collection, store_url: str | None, add: Sequence[str], remove: Sequence[str]
) -> list[str]:
    """Gives what has changed. The next harvest judges what is held again, if the rules have."""
    with collection.store_if_any(store_url) as store, collection.locked("plugins"):
        before = plugins_of(collection, store)
        now = changed_set(before, add, remove)
        if add:
            require([info for info in now if info not in before or _loading([info])])
        return record_plugins(collection, before, now)


def record_plugins(collection: Collection, before: Sequence[PluginInfo], now: Sequence[PluginInfo]) -> list[str]:
    """Gives what has changed, for the operator. A removed plugin's settings go with it."""
    changes = []
    for info in now:
        old = next(filter(info.is_same_plugin, before), None)
        if old is None:
            changes.append(f"Now using {info}")
        elif old != info and info.package != registry.BUNDLED:
            changes.append(f"Now using {info}, which was at {old.version}")
    for info in before:
        if not any(map(info.is_same_plugin, now)):
            changes.append(f"No longer using {info}")
    for name in sections_left(before, now):
        collection.forget_section(name)
    if list(now) != list(before) or not collection.plugins_file.exists():
        with collection.filing(collection.plugins_file):
            collection.record("plugins", plugins=now)
            write_plugins(collection, now)
    return changes


def sections_left(before: Sequence[PluginInfo], now: Sequence[PluginInfo]) -> set[str]:
    """The sections of the settings that belong to removed plugins alone."""
    return {info.name for info in before} - {info.name for info in now} - set(Settings.__struct_fields__)


def write_plugins(collection: Collection, used: Sequence[PluginInfo]) -> None:
    write_json(collection.plugins_file, _Record(FORMAT, list(used)))


def unused(used: Sequence[PluginInfo]) -> list[Installed]:
    return [
        plugin for plugin in registry.of_kinds(*registry.KEPT_KINDS) if not any(map(plugin.info.is_same_plugin, used))
    ]


def configured(
    collection: Collection, used: Sequence[PluginInfo], changes: Mapping[str, Any] = {}, without: Container[str] = ()
) -> Plugins:
    """The plugins, set up with the remembered settings and these changes. None restores a default."""
    require(used)  # first, or a missing plugin's settings would be reported as unknown
    values = {key: value for key, value in (collection.settings(without) | dict(changes)).items() if value is not None}
    if sources := values.get("warc.dedupe_against"):
        values["warc.dedupe_against"] = list(map(without_login, sources))
    plugins = Plugins(collection.localised(values), used=used)
    for key, value in changes.items():
        if value is not None and key not in plugins.setting_names:
            raise InputError(f"{key} belongs to a plugin that the collection does not use; add it with --with-plugin")
    return plugins
