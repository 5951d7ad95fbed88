"""Times are seconds since 1970 inside, and UTC text outside."""

import re
import time
from datetime import UTC, datetime


def iso(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment)).zfill(20)  # strftime does not pad the year


def digits14(moment: float) -> str:
    return time.strftime("%Y%m%d%H%M%S", time.gmtime(moment))


def digits17(moment: float) -> str:
    return f"{digits14(moment)}{int(moment % 1 * 1000):03}"


def from_digits(stamp: str) -> str:
    return f"{stamp[:4]}-{stamp[4:6]}-{stamp[6:8]}T{stamp[8:10]}:{stamp[10:12]}:{stamp[12:14]}Z"


def seconds(text: str) -> float:
    """Read an ISO 8601 date or time. One without a zone is UTC."""
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def duration(text: str) -> float:
    """Seconds in 90s, 15m, 6h, 1d or 2w. Raises ValueError."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r}: write a duration such as 90s, 15m, 6h, 1d or 2w")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}[match[2]]


def rough(seconds: float) -> str:
    """Such as 40 s, 12 min or 3 h."""
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"
