"""The budget. Amounts are whole millionths of a dollar, so that sums are exact."""

import uuid

from socialcrawl.config.settings import Budget
from socialcrawl.schema.tables import HARVESTS, RESERVATIONS, Harvest, Reservation
from socialcrawl.schema.target import Job
from socialcrawl.store.changes import Changes


def micro(usd: float) -> int:
    return round(usd * 1e6)


def dollars(amount: int) -> str:
    """In whole cents, rounded up. Three decimals, or a mark between thousands, would be misread in half of Europe."""
    return f"${-(-amount // 10_000) / 100:.2f}"


def remaining(budget: Budget, harvest: Harvest) -> tuple[int, str]:
    """What may still be spent, and the setting that says so."""
    left = micro(budget.usd) - harvest.spent, f"budget.usd = {budget.usd:g}"
    if budget.total_usd is None:
        return left
    total = micro(budget.total_usd) - harvest.spent_before - harvest.spent
    return min(left, (total, f"budget.total_usd = {budget.total_usd:g}"))


def reserve(changes: Changes, job: Job, amount: int) -> None:
    """Count the worst case as spent before the call is sent."""
    job.reserved, job.ticket = amount, uuid.uuid4().hex
    changes.put(RESERVATIONS, Reservation(job.ticket, changes.harvest_id, amount))
    changes.edit_harvest().spent += amount


def settle(changes: Changes, job: Job, cost: int) -> None:
    """Replace the worst case with the cost. Settling twice changes nothing."""
    reservation = changes.get(RESERVATIONS, job.ticket) if job.ticket else None
    if reservation and (harvest := changes.get(HARVESTS, reservation.harvest)):
        harvest.spent += cost - reservation.amount
        reservation.amount = cost
        changes.put(HARVESTS, harvest)
        changes.store.delete(RESERVATIONS, [job.ticket])
