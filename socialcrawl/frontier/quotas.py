"""Keeps calls within the quotas that a platform states, across workers and harvests."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from socialcrawl.config.guarded_platform import GuardedPlatform
from socialcrawl.plugin.platform import Quota
from socialcrawl.schema.tables import USAGE, Usage
from socialcrawl.schema.tally import QUOTA
from socialcrawl.store.changes import Changes

_SLOTS = 20  # that a quota's span is cut into, so that its document stays small
_LONG = 3600
_MARGIN = 1  # seconds between a call's lease and its arrival


def allowed(platform: GuardedPlatform, quota: Quota) -> str:
    return f"{quota} ({platform.name}.{quota.setting})" if quota.setting else str(quota)


def _freed_at(quota: Quota, moment: float) -> float:
    """When a call no longer counts. Without the zone's rules it counts for a whole span, which is safe."""
    if quota.zone:
        with suppress(ZoneInfoNotFoundError):
            day = datetime.fromtimestamp(moment + _MARGIN, ZoneInfo(quota.zone)) + timedelta(days=1)
            return day.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
    return moment + quota.seconds + _MARGIN


def _used(usage: Usage) -> int:
    return sum(units for _, _, units in usage.slots)


def _usage(changes: Changes, name: str, quota: Quota, now: float) -> Usage:
    usage = changes.get(USAGE, key := f"{name} {quota.setting or quota}") or Usage(key, [])
    ahead = max(0, usage.slots[-1][1] - now) if usage.slots else 0  # of an earlier run's clock
    slots = ((first - ahead, last - ahead, units) for first, last, units in usage.slots)
    usage.slots = [slot for slot in slots if _freed_at(quota, slot[1]) > now]
    if ahead:
        changes.put(USAGE, usage)
    return usage


def budgets(changes: Changes, platform: GuardedPlatform) -> Iterator[tuple[Quota, int]]:
    """The quotas that have a setting, each with what has been taken from it."""
    for quota in platform.quotas:
        if quota.setting and not platform.federated:
            yield quota, _used(_usage(changes, platform.name, quota, time.time()))


def balance(platform: GuardedPlatform, quota: Quota, used: int) -> str:
    return f"Quota of {platform.name}: {max(0, quota.units - used):,} left of {allowed(platform, quota)}"


class Quotas:
    """Those that one kind of call counts against."""

    def __init__(self, changes: Changes, platform: GuardedPlatform, kind: str, queue: str) -> None:
        self._changes = changes
        self._platform = platform
        self._units = platform.endpoints[kind].units
        self._now = time.time()
        name = queue if platform.federated else platform.name
        own = (quota for quota in platform.quotas if not quota.kinds or kind in quota.kinds)
        self._usages = [(quota, _usage(changes, name, quota, self._now)) for quota in own]

    def used_up(self, can_wait: bool = False) -> tuple[float, Quota] | None:
        """When the call can be made, and the quota that holds it back the longest; None if it can be made now."""
        waits = []
        for quota, usage in self._usages:
            kept = int(quota.units * quota.kept) if can_wait else 0
            excess, until = _used(usage) + self._units + kept - quota.units, 0.0
            for _, last, units in usage.slots:
                if excess > 0:
                    excess, until = excess - units, _freed_at(quota, last)
            if until:
                waits.append((until, quota))
        return max(waits, key=lambda wait: wait[0], default=None)

    def spare_calls(self) -> int:
        """For what can wait: so many leave half of each long quota to the harvests that follow."""
        left = (quota.units // 2 - _used(usage) for quota, usage in self._usages if quota.seconds >= _LONG)
        return max(0, min(left, default=sys.maxsize)) // self._units

    def take(self) -> None:
        """Before the call is sent, so one that fails counts too."""
        for quota, usage in self._usages:
            first, units = self._now, 0
            if usage.slots and self._now - usage.slots[-1][0] < quota.seconds / _SLOTS:
                first, _, units = usage.slots.pop()
            usage.slots.append((first, self._now, units + self._units))
            self._changes.put(USAGE, usage)
            if quota.setting:
                name = f"{self._platform.name}'s {allowed(self._platform, quota)}"
                self._changes.tally[QUOTA.name(name)] += self._units
