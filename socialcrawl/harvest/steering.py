"""Takes up what the curator changes while a harvest runs: a pause, a stop, limits, exclusions and seeds."""

import json
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from socialcrawl.collection import control
from socialcrawl.config.settings import is_live
from socialcrawl.harvest.inputs import PREFIXES, RunOptions
from socialcrawl.harvest.planning import Planner
from socialcrawl.harvest.session import Session
from socialcrawl.schema.tables import HARVESTS, SEEDS, Seed
from socialcrawl.seeds.own_list import is_own_list
from socialcrawl.seeds.seedlist import SeedList
from socialcrawl.util.errors import InputError

_LOOK_EVERY = 0.25  # seconds
_NOTE = "while the harvest ran; records/events.jsonl says by whom"


def _changed_at(path: Path) -> float:
    return path.stat().st_mtime if path.exists() else 0


class Steering:
    """Each worker has its own, on its store thread."""

    def __init__(self, session: Session, options: RunOptions) -> None:
        self._session, self._collection, self._options = session, session.collection, options
        harvest = session.store.get(HARVESTS, session.harvest)
        self._kind = harvest.kind if harvest else ""
        self.is_paused = False
        self._looked = self._settings_read = 0.0
        self._settings_seen = _changed_at(self._collection.settings_file)
        # A list from before the command was given has been read by it. A file's time may be a little coarse.
        seeds_at = _changed_at(self._collection.own_seeds)
        self._seeds_read = seeds_at if seeds_at < options.given_at - 1 else 0

    def look(self) -> bool:
        """Gives whether what has been leased must be handed back, and be judged again."""
        if self._kind not in control.FETCHING or (now := time.monotonic()) - self._looked < _LOOK_EVERY:
            return False
        self._looked, was_paused = now, self.is_paused
        if control.is_stop_wanted(self._collection):
            self._stop()
        self.is_paused = control.is_paused(self._collection)
        if self.is_paused != was_paused:
            self._session.say("Paused: `socialcrawl resume` goes on." if self.is_paused else "Resumed.")
        is_changed = False
        try:
            is_changed = self._take_settings()
            if self._kind == "crawl":
                self._take_seeds()
        except InputError as error:
            self._session.say(f"The change was not taken up: {error}")
        return is_changed or (self.is_paused and not was_paused)

    def _stop(self) -> None:
        session = self._session
        session.makes_way, session.is_stopped_for_good = False, True
        (session.ending if self._options.stream_for else session.stopping).set()

    def _wanted_values(self) -> dict[str, Any]:
        """What was set for this run alone stays."""
        collection, options = self._collection, self._options
        values = collection.localised(collection.settings()) | (options.settings if self._kind == "patch" else {})
        values |= options.from_scrapy
        copies, _ = collection.inventory.read([collection.records / PREFIXES])
        own, now = values.get("scope.exclude") or [], self._session.plugins.settings.scope.exclude
        # The seed files' exclusions are added. If their record is lost, all that hold now are taken for those.
        if prefixes := json.loads(copies[0])["exclude"] if copies else [each for each in now if each not in own]:
            values["scope.exclude"] = [*own, *prefixes]
        return {key: value for key, value in values.items() if is_live(key) and value is not None}

    def _take_settings(self) -> bool:
        seen_before, changed_at = self._settings_seen, _changed_at(self._collection.settings_file)
        self._settings_seen = changed_at
        if changed_at in (0, self._settings_read) or changed_at != seen_before:  # an editor may be half way through it
            return False
        self._settings_read, plugins = changed_at, self._session.plugins
        old, new = {key: value for key, value in plugins.values.items() if is_live(key)}, self._wanted_values()
        if not (keys := sorted(key for key in {*old, *new} if old.get(key) != new.get(key))):
            return False
        plugins.change({key: value for key, value in plugins.values.items() if key not in old} | new)
        planner = Planner(self._session, _NOTE, is_anonymous=True)
        planner.record_settings()
        if self._kind == "crawl" and any(key.startswith(("limits.", "budget.")) for key in keys):
            planner.queue_more([], is_limit_changed=True)
        self._session.say(f"Changed: {', '.join(keys)}")
        return True

    def _take_seeds(self) -> None:
        session, path = self._session, self._collection.own_seeds
        if (changed_at := _changed_at(path)) in (0, self._seeds_read):
            return
        if not any(map(is_own_list, session.plugins.settings.seeds.files)):
            return
        self._seeds_read, erased = changed_at, session.current_withdrawals().erased
        with closing(SeedList([str(path)], session.plugins, lambda _: None, False, erased.has_ref)) as listed:
            seeds = list(listed)
            known = {seed.ref: seed for seed in session.store.get_many(SEEDS, [seed.ref for seed in seeds])}
            active = (seed for seed in session.store.scan(SEEDS) if seed.active and is_own_list(seed.file))
            gone = [replace(seed, active=False) for seed in active if seed.ref not in listed]
        new = {seed.ref for seed in seeds if not (seed.ref in known and known[seed.ref].active)}
        own: list[Seed] = [seed for seed in seeds if seed.ref in new or is_own_list(known[seed.ref].file)]
        planner = Planner(session, _NOTE, is_anonymous=True)
        planner.add_seeds([*own, *gone])
        if new:
            planner.queue_more(sorted(new), is_limit_changed=False)
        if new or gone:
            session.say(f"Seeds: {len(new):,} added, {len(gone):,} removed")
