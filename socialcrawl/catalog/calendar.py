"""A time as a place in a list. Each start of that text is a period, from the year down to the second."""

from calendar import month_name
from functools import lru_cache

UNDATED = "0000-01-01T00:00:00Z"
YEAR, QUARTER, MONTH, TEN_DAYS, DAY, SIX_HOURS, HOUR, TEN_MINUTES, MINUTE, TEN_SECONDS, SECOND = CUTS = (
    4, 5, 7, 8, 10, 11, 13, 14, 15, 16, 17,
)  # fmt: skip
MAIN_CUTS = (YEAR, MONTH, DAY, HOUR, MINUTE, SECOND)
_MONTHS = [name.capitalize() for name in month_name]


def place(created: str) -> str:
    at = created or UNDATED
    month, day, hour = at[5:7], at[8:10], at[11:13]
    return f"{at[:4]}{(int(month) + 2) // 3}{month}{min((int(day) - 1) // 10, 2)}{day}{int(hour) // 6}{hour}{at[14:16]}{at[17:19]}"


def _span(period: str) -> tuple[str, str]:
    """Of a period between the main ones, its first and last month, day, hour, minute or second."""
    digit = int(period[-1])
    first, length = {QUARTER: (3 * digit - 2, 3), TEN_DAYS: (10 * digit + 1, 10), SIX_HOURS: (6 * digit, 6)}.get(
        len(period), (10 * digit, 10)
    )
    return f"{first:02}", "31" if (len(period), digit) == (TEN_DAYS, 2) else f"{first + length - 1:02}"


@lru_cache(10_000)
def parameter(period: str) -> str:
    """As in a view's URL: 2026-03-15, or 2026-03-11_20."""
    size = len(period)
    parts = [period[end - 2 : end] for end in MAIN_CUTS[1:] if end <= size]
    if size not in MAIN_CUTS:
        parts.append("_".join(_span(period)))
    return period[:4] + "".join(mark + part for mark, part in zip("--t..", parts, strict=False))


@lru_cache(10_000)
def label(period: str) -> str:
    size, year = len(period), period[:4]
    if year == UNDATED[:4]:
        return "No date"
    if size == YEAR:
        return year
    first, last = _span(period)
    if size == QUARTER:
        return f"{_MONTHS[int(first)]} to {_MONTHS[int(last)]} {year}"
    month = f"{_MONTHS[int(period[5:7])]} {year}"
    if size < DAY:
        end = "the end of" if last == "31" else int(last)
        return month if size == MONTH else f"{int(first)} to {end} {month}"
    day, hour, minute = f"{int(period[8:10])} {month}", period[11:13], period[13:15]
    hours = {
        DAY: "",
        SIX_HOURS: f"{first}:00 to {last}:59",
        HOUR: f"{hour}:00 to {hour}:59",
        TEN_MINUTES: f"{hour}:{first} to {hour}:{last}",
        MINUTE: f"{hour}:{minute}",
        TEN_SECONDS: f"{hour}:{minute}:{first} to {hour}:{minute}:{last}",
        SECOND: f"{hour}:{minute}:{period[15:]}",
    }[size]
    return f"{day}, {hours} UTC" if hours else day
