"""Heritrix's crawl.log, column for column."""

import re
import time
from urllib.parse import quote

from socialcrawl.schema.capture import Capture
from socialcrawl.schema.exchange import Status
from socialcrawl.schema.target import Trail, WebTarget
from socialcrawl.util import times

DUPLICATE = "duplicate:digest"
RETRIED = "retried"  # another try follows
NO_WIRE_BYTES = "noWireBytes"
# Heritrix has no word for a body that the server cut short, so that takes its form for an error.
_TRUNCATION = {"length": "lenTrunc", "time": "timeTrunc", "disconnect": "err=disconnect"}
_UNSAFE = re.compile(r"[^!-~]+")


def token(text: str) -> str:
    """Outside text as one column: anything but visible ASCII is percent-encoded."""
    if text and text.isascii() and text.isprintable() and " " not in text:
        return text
    return _UNSAFE.sub(lambda match: quote(match[0], errors="replace"), text) or "-"


def hop_path(hops: str) -> str:
    return hops if len(hops) <= 50 else f"{len(hops) - 50}+{hops[-50:]}"


def _line(trail: Trail, url: str, status: int, size: str, middle: str, notes: list[str]) -> str:
    now = time.time()
    annotations = ",".join(token(note.replace(",", "").replace(" ", "_")) for note in notes if note)
    return (
        f"{times.iso(now)[:-1]}.{int(now % 1 * 1000):03}Z {status:5d} {size:>10} {token(url)} "
        f"{hop_path(trail.hops) or '-'} {token(trail.via)} {middle} {token(str(trail.seed))} {annotations or '-'}\n"
    )


def unfetched_line(target: WebTarget, status: int, annotation: str) -> str:
    return _line(target.trail, target.url, status, "-", "unknown #000 - -", [annotation])


def capture_line(capture: Capture) -> str:
    exchange, target = capture.exchange, capture.job.target
    notes = [*exchange.notes, _TRUNCATION.get(exchange.truncated, ""), exchange.cause]
    notes += [DUPLICATE if capture.revisit else "", f"{target.tries + 1}t" if target.tries else ""]
    if capture.retry:
        notes.append(RETRIED)
    if capture.fault:
        notes.append(f"err={capture.fault[:200]}")
    status = exchange.status
    if exchange.reconstructed:
        notes.append(NO_WIRE_BYTES)
    if rejection := capture.rejection:
        status = Status.OUT_OF_SCOPE
        notes.append(f"rule:{rejection.rule}")
    mime = exchange.headers.get("content-type", "").partition(";")[0].strip()[:200] or "unknown"
    timing = f"{times.digits17(exchange.started)}+{int(exchange.duration * 1000)}"
    middle = f"{token(mime)} #001 {timing} {exchange.body.digest if capture.record else '-'}"
    return _line(
        target.trail, exchange.url, status, str(exchange.body.size) if exchange.status > 0 else "-", middle, notes
    )
