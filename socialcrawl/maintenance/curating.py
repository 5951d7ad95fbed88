"""Makes a collection, and changes its description and settings, outside a harvest or beside one."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from socialcrawl.collection import control
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.plugin_set import configured, plugins_of
from socialcrawl.config.plugins import Plugins
from socialcrawl.config.settings import is_live
from socialcrawl.harvest.inputs import check_contact
from socialcrawl.seeds.line import SeedReader
from socialcrawl.seeds.seedlist import NO_EXCLUSION
from socialcrawl.util import times
from socialcrawl.util.errors import InputError

# `crawl` checks the files that these name, and copies some.
_OF_CRAWL = ("seeds.files", "seeds.encodings", "scope.polygon", "heritrix.action", "warc.dedupe_against")


def current_plugins(collection: Collection, changes: Mapping[str, Any] = {}) -> Plugins:
    """With the settings that the next harvest will have."""
    if collection.plugins_file.exists():
        return configured(collection, plugins_of(collection, None), changes)
    with collection.store_if_any(None) as store:
        return configured(collection, plugins_of(collection, store), changes)


def _names_an_account(prefix: str, plugins: Plugins) -> bool:
    with suppress(ValueError):
        return prefix.startswith("@") or ("/" in prefix and SeedReader(plugins).read(prefix)[0].kind == "timeline")
    return False


def _check(collection: Collection, changes: Mapping[str, Any]) -> None:
    for key in (key for key in _OF_CRAWL if changes.get(key) is not None):
        raise InputError(f"{key} names files, so give it to `socialcrawl crawl`")
    plugins = current_plugins(collection, changes)
    if any(key.startswith("scope.") for key in changes):
        plugins.set_up_all()
    if (every := changes.get("schedule.every")) and not times.duration(every):
        raise InputError(f"a schedule of {every} would harvest without a break. For no schedule, write none")
    excluded = set(changes.get("scope.exclude") or ()) - set(collection.settings().get("scope.exclude", ()))
    for prefix in (prefix for prefix in sorted(excluded) if _names_an_account(prefix, plugins)):
        raise InputError(f"{prefix}: {NO_EXCLUSION}")
    if "contact" in changes:
        check_contact(plugins.settings.contact)


def create_collection(root: Path, settings: Mapping[str, Any]) -> Collection:
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise InputError(f"there is already something called {root.name}")
    collection = Collection(root)
    _check(collection, settings)
    collection.create()
    collection.remember({})
    collection.store().close()  # so that an order can be given before the first harvest
    collection.record("create")
    change_settings(collection, settings)
    return collection


def change_settings(collection: Collection, changes: Mapping[str, Any], note: str = "") -> list[str]:
    """None restores a default. Gives what to tell the operator."""
    with collection.setting_up():
        old = collection.settings()
        changes = {key: value for key, value in changes.items() if old.get(key) != value}
        if not changes:
            return ["Nothing has changed."]
        _check(collection, changes)
        details = ({"key": key, "old": old.get(key), "new": new, "note": note} for key, new in changes.items())
        collection.event_log.append_all(("setting", each) for each in details)
        collection.remember(changes)
    told = [f"Changed {', '.join(changes)}."]
    if control.running_command(collection) in control.FETCHING:
        if live := list(filter(is_live, changes)):
            told.append(f"The running harvest takes up {', '.join(live)}.")
        if later := [key for key in changes if not (is_live(key) or key.startswith(("about.", "schedule.")))]:
            told.append(f"From the next harvest on: {', '.join(later)}.")
    return told
