"""The budget. Amounts are whole millionths of a dollar, so that sums are exact."""

import uuid
from collections.abc import Mapping

from socialcrawl.config.settings import Budget
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.tables import BILLED, HARVESTS, RESERVATIONS, Billed, Harvest, Reservation
from socialcrawl.schema.target import Job
from socialcrawl.store.changes import Changes
from socialcrawl.util.errors import InputError

MAX_SILENT = 5  # paid calls in a row without a usable answer
_DAY = 24 * 3600
_MIDNIGHT = 120  # seconds around it in which the day of a bill is in doubt


def micro(usd: float) -> int:
    return round(usd * 1e6)


def dollars(amount: int) -> str:
    """In whole cents, rounded up. Three decimals, or a mark between thousands, would be misread in half of Europe."""
    return f"${-(-amount // 10_000) / 100:.2f}"


def spent_in_all(unbilled_usd: float, harvest: Harvest) -> int:
    return max(0, harvest.spent_before + harvest.spent - micro(unbilled_usd))


def is_bound(harvest: Harvest) -> bool:
    """Whether its bill cannot be above `spent`. Version 0.1.0, which has no `opened`, read no stream to its end."""
    return not (harvest.unread or (harvest.kind == "stream" and harvest.spent and not harvest.opened))


def note_unread(changes: Changes, more: int) -> None:
    harvest = changes.edit_harvest()
    harvest.unread += more
    changes.journal("unread", connections=harvest.unread)


def check_correction(budget: Budget, last: Harvest | None) -> None:
    """A sum above what is booked would hide what is spent from now on."""
    booked = last.spent_before + last.spent if last else 0
    if micro(budget.unbilled_usd) > booked:
        raise InputError(
            f"budget.unbilled_usd = {budget.unbilled_usd:g} is more than the {dollars(booked)} booked so far"
        )


def allowance(budget: Budget, harvest: Harvest) -> int:
    """All that this harvest may spend."""
    return max(0, remaining(budget, harvest)[0] + harvest.spent)


def remaining(budget: Budget, harvest: Harvest) -> tuple[int, str]:
    """What may still be spent, and the setting that says so."""
    left = micro(budget.usd) - harvest.spent, f"budget.usd = {budget.usd:g}"
    if budget.total_usd is None:
        return left
    total = micro(budget.total_usd) - spent_in_all(budget.unbilled_usd, harvest)
    return min(left, (total, f"budget.total_usd = {budget.total_usd:g}"))


def reserve(changes: Changes, job: Job, amount: int) -> None:
    """Count the worst case as spent before the call is sent."""
    job.reserved, job.ticket = amount, uuid.uuid4().hex
    changes.put(RESERVATIONS, Reservation(job.ticket, changes.harvest_id, amount))
    changes.edit_harvest().spent += amount


def settle(changes: Changes, job: Job, cost: int, answered: bool = True) -> None:
    """Replace the worst case with the cost. Settling twice changes nothing."""
    reservation = changes.get(RESERVATIONS, job.ticket) if job.ticket else None
    if reservation and (harvest := changes.get(HARVESTS, reservation.harvest)):
        harvest.spent += cost - reservation.amount
        harvest.unanswered += 0 if answered else cost
        reservation.amount = cost
        changes.put(HARVESTS, harvest)
        changes.store.delete(RESERVATIONS, [job.ticket])


def settle_capture(changes: Changes, capture: Capture) -> None:
    job, exchange = capture.job, capture.exchange
    if not job.ticket or changes.get(RESERVATIONS, job.ticket) is None:
        return
    silent = bool(capture.cost and capture.failure)
    end = exchange.ended if job.is_segment else capture.server_time
    known = _billed_today(changes, daily_prices(capture), end - exchange.duration, end)
    settle(changes, job, capture.cost - known, answered=not silent)
    platform, harvest = job.target.platform, changes.harvest
    if silent:
        count = harvest.silent.get(platform, 0) + 1
        changes.edit_harvest().silent = harvest.silent | {platform: count}
        if count >= MAX_SILENT:
            why = f"{count} paid calls in a row got no usable answer, and each may have been billed; check the network"
            harvest.halted = harvest.halted | {platform: why}
    elif capture.page and platform in harvest.silent:
        changes.edit_harvest().silent = {name: count for name, count in harvest.silent.items() if name != platform}


def daily_prices(capture: Capture) -> dict[str, int]:
    """Of what its platform bills only once a day, by the names in the store."""
    platform = capture.job.target.platform
    return {f"{platform} {name}": micro(price) for page in capture.all_pages for name, price in page.daily.items()}


def _billed_today(changes: Changes, named: Mapping[str, int], start: float, end: float) -> int:
    """What was billed earlier in the day, and so not again. The rest is noted."""
    day = int((start - _MIDNIGHT) // _DAY)
    if day != (end + _MIDNIGHT) // _DAY:
        return 0
    changes.fetch(BILLED, named)
    total = 0
    for name, price in named.items():
        if (billed := changes.get(BILLED, name)) and billed.day == day:
            total += price
        else:
            changes.put(BILLED, Billed(name, day))
    return total
