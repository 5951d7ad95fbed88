"""What the operator gives a run: checked before anything is written, and then remembered."""

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.plugin_set import changed_set, configured, plugins_of, record_plugins, sections_left, unused
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.plugins import Plugins
from socialcrawl.config.settings import Seeds
from socialcrawl.fetch.routes import parse_connect_to
from socialcrawl.frontier.money import check_correction
from socialcrawl.harvest.mending import forgotten_start
from socialcrawl.schema.entry import Gap
from socialcrawl.schema.tables import SEEDS
from socialcrawl.seeds.decoding import codec_name
from socialcrawl.seeds.own_list import is_own_list
from socialcrawl.seeds.seedlist import SeedList
from socialcrawl.seeds.sources import STDIN
from socialcrawl.store.base import Store
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util import times, urls
from socialcrawl.util.diagnostics import log_to
from socialcrawl.util.errors import InputError
from socialcrawl.util.files import sha256_of
from socialcrawl.util.logins import is_server
from socialcrawl.util.terminal import say
from socialcrawl.warc.external_index import ExternalIndex

PREFIXES = "prefixes.json"
_MANY_SEEDS = 5  # fewer are dropped by an everyday edit of the same file


@dataclass
class RunOptions:
    """What the operator asked for."""

    collection: Path
    seeds: Sequence[str] = ()
    settings: dict[str, Any] = field(default_factory=dict)  # to be remembered; None restores a default
    connect_to: Sequence[str] = ()
    store: str | None = None
    add: bool = False  # the seed files join the remembered ones
    since: float | None = None  # 0 lifts the remembered one
    until: float | None = None
    stream_for: float = 0  # seconds; 0 is a crawl
    may_restart: bool = False  # a stream may make way for another command, and start again in this process
    with_plugins: Sequence[str] = ()
    without_plugins: Sequence[str] = ()
    components: Sequence[str] = ()  # the operator's own, from Scrapy's settings
    from_scrapy: dict[str, Any] = field(default_factory=dict)  # our settings that Scrapy's give; not remembered
    strict: bool = False
    note: str = ""
    given_at: float = field(default_factory=time.time)
    say: Callable[[str], None] = say
    confirm: Callable[[str], bool] | None = None  # asks the operator, if one is at a terminal


@contextmanager
def prepared(options: RunOptions) -> Iterator[tuple[Collection, Plugins, SeedList]]:
    """Check all input. Nothing is written, so a mistake leaves no trace."""
    collection = Collection(options.collection)
    if collection.root.exists() and not collection.root.is_dir():
        raise InputError(f"{options.collection} is a file, not a folder")
    parse_connect_to(options.connect_to)
    if options.since is not None:
        options.settings["limits.since"] = times.iso(options.since) if options.since else None
    if options.add and (not options.seeds or STDIN in options.seeds):
        raise InputError("--add needs the name of a seed file")
    if collection.settings_file.exists():
        log_to(collection.diagnostic_log)
    with collection.store_if_any(options.store) as store:
        before, last = plugins_of(collection, store), latest_harvest(store) if store else None
        options.settings = forgotten_start(store) | options.settings
    used = changed_set(before, options.with_plugins, options.without_plugins)
    given = {name if name == STDIN else str(Path(name).absolute()): name for name in options.seeds}
    if given:
        earlier = configured(collection, used, {}, sections_left(before, used)).settings.seeds
        options.settings |= _seed_files(earlier, list(given), options)
    for key in ("scope.polygon", "heritrix.action"):
        if path := options.settings.get(key):
            options.settings[key] = str(Path(path).absolute())
    if sources := options.settings.get("warc.dedupe_against"):
        options.settings["warc.dedupe_against"] = [
            name if is_server(name) else str(Path(name).absolute()) for name in sources
        ]
    plugins = configured(collection, used, options.settings | options.from_scrapy, sections_left(before, used))
    check_correction(plugins.settings.budget, last)
    values = plugins.values
    if not values.get("seeds.files"):
        raise InputError("name a seed file; later runs remember it")
    options.since = plugins.settings.limits.start
    if options.until is not None and options.until <= 0:
        raise InputError("--until must lie after 1970-01-01, or it leaves nothing to harvest")
    if options.since and options.until and options.since >= options.until:
        raise InputError(f"--since {times.iso(options.since)} must lie before --until; `--since none` lifts it")
    files = [
        given.get(name, name)
        for name in values["seeds.files"]
        if name in given or (name != STDIN and Path(name).exists())
    ]
    is_complete, erased = len(files) == len(values["seeds.files"]), Withdrawals(collection).erased
    with closing(SeedList(files, plugins, options.say, is_complete, erased.has_ref)) as seeds:
        if options.strict and seeds.problems:
            raise InputError(f"{seeds.problems} bad lines, and --strict is set")
        if not seeds.complete:
            _keep_earlier_reading(
                collection, seeds, [name for name in values["seeds.files"] if name not in (*given, *files, STDIN)]
            )
        elif not seeds:
            raise InputError(
                "the files hold scope prefixes but no seed"
                if seeds.include or seeds.exclude
                else "the list has no seed"
            )
        added = {"scope.include": seeds.include, "scope.exclude": seeds.exclude}
        plugins = plugins.with_values(
            values | {key: [*values.get(key, []), *prefixes] for key, prefixes in added.items() if prefixes}
        )
        plugins.set_up_all()
        ExternalIndex(plugins.settings.warc.dedupe_against)
        if (action := plugins.settings.heritrix.action) and not Path(action).is_dir():
            raise InputError(f"--heritrix-action {action}: no such folder")
        yield collection, plugins, seeds


def _seed_files(earlier: Seeds, given: list[str], options: RunOptions) -> dict[str, Any]:
    """An added file has an encoding of its own. The others would read as something else in it, with no error."""
    if not options.add:
        encodings = [each for each in earlier.encodings if each.partition(" ")[2] in given]
        return {
            "seeds.files": [*given, *(file for file in earlier.files if is_own_list(file) and file not in given)],
            "seeds.encodings": ("seeds.encoding" not in options.settings and encodings) or None,
        }
    encoding = codec_name(options.settings.get("seeds.encoding") or "utf-8")
    encodings = [each for each in earlier.encodings if each.partition(" ")[2] not in given]
    encodings += (f"{encoding} {os.path.abspath(file)}" for file in given if encoding != earlier.encoding)
    return {
        "seeds.files": sorted(dict.fromkeys([*earlier.files, *given]), key=is_own_list),
        "seeds.encoding": earlier.encoding if earlier.encoding != "utf-8" else None,
        "seeds.encodings": encodings or None,
    }


def plugins_as_harvested(opened: OpenCollection, changes: Mapping[str, Any]) -> Plugins:
    """For a run that reads no seed files: the remembered settings, and the prefixes that those files last gave."""
    prefixes = {key: value for key, value in opened.settings.items() if key in ("scope.include", "scope.exclude")}
    return configured(opened.collection, plugins_of(opened.collection, opened.store), prefixes | dict(changes))


def note_plugins(collection: Collection, store: Store, plugins: Plugins, say: Callable[[str], None]) -> None:
    """Record the set and its versions, and say what is new or left out."""
    for change in record_plugins(collection, plugins_of(collection, store), plugins.used):
        say(change)
    for plugin in unused(plugins.used):
        if plugin.problem:
            say(f"Not using {plugin.info}, which does not load: {plugin.problem}")
        else:
            say(f"Not using {plugin.info}; --with-plugin {plugin.info.name} adds it to this collection")


def _keep_earlier_reading(collection: Collection, seeds: SeedList, missing: list[str]) -> None:
    """Seeds came by standard input, or the collection has moved without its files. Its exclusions must still hold."""
    found, flaws = collection.inventory.read([collection.records / PREFIXES])
    if not found:
        raise InputError("\n".join([f"{', '.join(missing)}: no such file", *(flaw.text for flaw in flaws)]))
    earlier = json.loads(found[0])
    seeds.include, seeds.exclude = (
        list(dict.fromkeys([*earlier[name], *getattr(seeds, name)])) for name in ("include", "exclude")
    )
    seeds.gaps += [
        (name, Gap("bad seed", "the file is gone; its seeds are harvested as last read")) for name in missing
    ]


def remember(collection: Collection, store: Store, options: RunOptions, plugins: Plugins, seeds: SeedList) -> None:
    if polygon := plugins.values.get("scope.polygon"):  # copying the folder must move all that it needs
        copy = collection.records / "areas" / f"{sha256_of(Path(polygon))[:16]}.geojson"
        collection.keep(copy, Path(polygon).read_bytes())
        options.settings["scope.polygon"] = plugins.values["scope.polygon"] = str(copy.relative_to(collection.root))
    collection.remember(options.settings)
    note_plugins(collection, store, plugins, options.say)
    prefixes = {"format": 1, "include": seeds.include, "exclude": seeds.exclude}
    collection.keep(collection.records / PREFIXES, json.dumps(prefixes).encode())


def check_contact(contact: str) -> None:
    if not contact:
        raise InputError("--contact URL is required once per collection: it tells site owners who is crawling")
    if not urls.clean(contact) or not contact.isascii() or not contact.isprintable() or " " in contact:
        raise InputError(f"--contact {contact!r} is not an http or https URL in plain ASCII")


def drops_most_seeds(collection: Collection, options: RunOptions, seeds: SeedList) -> bool:
    """Unasked, that is. It is what a sheet that was cut does, or a file that was meant for `patch`."""
    with collection.store_if_any(options.store) as store:
        listed = Counter(seed.ref in seeds for seed in store.scan(SEEDS) if seed.active) if store else Counter()
        last = latest_harvest(store) if store else None
    other_files = last and options.settings.get("seeds.files") not in (None, last.settings.get("seeds.files"))
    if not seeds.complete or listed[False] <= listed[True] or (listed[False] < _MANY_SEEDS and not other_files):
        return False
    question = f"This drops {listed[False]:,} of the collection's {listed.total():,} seeds. Go on?"
    if options.confirm and not options.confirm(question):
        raise InputError("nothing was changed. `crawl --add` adds a seed file, and `patch` fetches one once")
    return options.confirm is None
