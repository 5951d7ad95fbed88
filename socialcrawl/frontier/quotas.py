"""Keeps calls within the quotas that a platform states, across workers and harvests."""

import sys
import time

from socialcrawl.config.guarded_platform import GuardedPlatform
from socialcrawl.plugin.platform import Quota
from socialcrawl.schema.tables import USAGE, Usage
from socialcrawl.store.changes import Changes

_SLOTS = 20  # that a quota's span is cut into, so that its document stays small
_LONG = 3600
_MARGIN = 1  # seconds between a call's lease and its arrival


class Quotas:
    """Those that one kind of call counts against."""

    def __init__(self, changes: Changes, platform: GuardedPlatform, kind: str, queue: str) -> None:
        self._changes = changes
        self._units = platform.endpoints[kind].units
        self._now = time.time()
        self._usages: list[tuple[Quota, Usage]] = []
        for quota in platform.quotas:
            if not quota.kinds or kind in quota.kinds:
                name = f"{queue if platform.federated else platform.name} {quota}"
                usage = changes.get(USAGE, name) or Usage(name, [])
                ahead = max(0, usage.slots[-1][1] - self._now) if usage.slots else 0  # of an earlier run's clock
                slots = ((first - ahead, last - ahead, units) for first, last, units in usage.slots)
                usage.slots = [slot for slot in slots if slot[1] + quota.seconds + _MARGIN > self._now]
                if ahead:
                    changes.put(USAGE, usage)
                self._usages.append((quota, usage))

    def used_up(self) -> tuple[float, Quota] | None:
        """When the call can be made, and the quota that holds it back the longest; None if it can be made now."""
        waits = []
        for quota, usage in self._usages:
            excess, until = sum(units for _, _, units in usage.slots) + self._units - quota.units, 0.0
            for _, last, units in usage.slots:
                if excess > 0:
                    excess, until = excess - units, last + quota.seconds + _MARGIN
            if until:
                waits.append((until, quota))
        return max(waits, key=lambda wait: wait[0], default=None)

    def spare_calls(self) -> int:
        """For what can wait: so many leave half of each long quota to the harvests that follow."""
        left = (
            quota.units // 2 - sum(units for _, _, units in usage.slots)
            for quota, usage in self._usages
            if quota.seconds >= _LONG
        )
        return max(0, min(left, default=sys.maxsize)) // self._units

    def take(self) -> None:
        for quota, usage in self._usages:
            first, units = self._now, 0
            if usage.slots and self._now - usage.slots[-1][0] < quota.seconds / _SLOTS:
                first, _, units = usage.slots.pop()
            usage.slots.append((first, self._now, units + self._units))
            self._changes.put(USAGE, usage)
