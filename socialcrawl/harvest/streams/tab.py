"""The money of one paid connection. A platform bills what it sends, whether or not that arrives."""

import time
from collections import deque
from enum import Enum, auto

from socialcrawl.catalog.intake import Intake
from socialcrawl.config.settings import Budget
from socialcrawl.frontier import money
from socialcrawl.schema.target import Job

MAX_PAID = 1000  # messages that one segment's reservation covers
MARGIN = 20  # messages that may be on their way at any moment
_LATELY = 3  # seconds over which the rate is taken


class BudgetSpent(Exception):
    pass


class Rest(Enum):
    """What was sent on a connection and not read."""

    NONE = auto()
    UNLIKELY = auto()  # it fell quiet, but so does a dead line
    LIKELY = auto()


class Tab:
    def __init__(self, price: float, budget: Budget) -> None:
        self._price = money.micro(price)
        self._budget = budget
        self._underway = Job([], "")  # holds the margin, so that a kill between two segments leaves it booked
        self.is_open = False  # from the first reservation, which comes before the request
        self._arrivals: deque[tuple[float, int]] = deque()

    def arrived(self, paid: int) -> None:
        now = time.time()
        self._arrivals.append((now, paid))
        while self._arrivals[0][0] < now - _LATELY:
            self._arrivals.popleft()

    def reserve(self, job: Job, intake: Intake) -> int:
        """For a segment. Gives how many messages it may take, or raises BudgetSpent."""
        left, setting = money.remaining(self._budget, intake.changes.harvest)
        affordable = left // self._price
        margin = 0 if self._underway.ticket else min(MARGIN, affordable // 4)
        allowance = min(MAX_PAID, (affordable - margin) // 4)
        if allowance < 1:
            raise BudgetSpent(
                f"what is on its way could cost more than the {money.dollars(max(left, 0))} left of {setting}"
            )
        if margin:
            money.reserve(intake.changes, self._underway, margin * self._price)
        money.reserve(intake.changes, job, allowance * self._price)
        if not self.is_open:  # until it is closed, so that a kill leaves no bound either
            money.note_unread(intake.changes, 1)
        return allowance

    def overdraw(self, job: Job, amount: int, intake: Intake) -> None:
        """For a segment of what has been sent already, and is owed whatever the budget says."""
        if not job.ticket:
            money.reserve(intake.changes, job, amount)

    def in_doubt(self) -> int:
        """What may have been sent and not read: the margin, and the latest rate for as long as nothing was heard."""
        silence = time.time() - self._arrivals[-1][0] if self._arrivals else 0
        lately = sum(paid for _, paid in self._arrivals)
        return self._underway.reserved + round(lately * max(1, silence / _LATELY)) * self._price

    def close(self, unread: int, rest: Rest, intake: Intake) -> None:
        money.settle(intake.changes, self._underway, unread, answered=False)
        if self.is_open and rest is Rest.NONE:
            money.note_unread(intake.changes, -1)
