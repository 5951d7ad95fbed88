"""What is known to be missing from a count or a chart, in words that name nobody."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from socialcrawl.schema.causes import CAUSES
from socialcrawl.util import times
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.web.coverage import lists_posts
from socialcrawl.web.digest import BEFORE, FOUND_DELETED, REMOVED, SINCE, UNHARVESTED, Digest, Span
from socialcrawl.web.served import ServedCollection


def cause_title(cause: str) -> str:
    own = {
        BEFORE: _("Before the harvests' start date"),
        SINCE: _("Not harvested yet"),
        UNHARVESTED: _("Seeds not harvested"),
        REMOVED: _("Seeds removed"),
        FOUND_DELETED: _("Found deleted"),
    }
    return own.get(cause) or CAUSES[cause].title


def _new_lists(served: ServedCollection) -> Counter[str]:
    """The seeds that list posts, and that no harvest has taken up. By platform."""
    plugins, seeds = served.plugins, served.new_seeds
    platforms = (ref.platform for ref in seeds if lists_posts(plugins, ref))
    return served.kept("new lists", (plugins, seeds), lambda: Counter(platforms))


def _knows_running_stream(served: ServedCollection, digest: Digest) -> bool:
    """Only then has it marked the time up to that stream's start."""
    if served.running != "stream" or [each.id for each in digest.harvests[:1]] != [served.latest_harvest]:
        return False
    return digest.time > (served.collection.state / "lock").stat().st_mtime


def spans_of(served: ServedCollection) -> list[Span]:
    if not served.is_harvested:
        with suppress(SocialcrawlError):  # the alerts tell of that
            return [Span(UNHARVESTED, None, None, 1)] if served.has_seeds else []
    if not (digest := served.digest):
        return []
    spans = [*digest.spans, *([Span(BEFORE, None, digest.covered_from, 1)] if digest.covered_from else ())]
    if count := _new_lists(served).total():
        spans.append(Span(UNHARVESTED, None, None, count))
    if digest.covered_until and not _knows_running_stream(served, digest):
        spans.append(Span(SINCE, digest.covered_until, None, 1))
    return spans


def bounds(span: Span) -> tuple[float, float]:
    return -math.inf if span.start is None else span.start, math.inf if span.end is None else span.end


def _day(moment: float) -> str:
    return times.iso(moment)[:16].replace("T", " ").removesuffix(" 00:00")


def _span_lines(spans: Iterable[Span], is_unfinished: bool) -> Iterator[str]:
    counts: Counter[str] = Counter()
    ranges: dict[str, tuple[float, float]] = {}
    for span in (span for span in spans if span.cause != FOUND_DELETED):
        counts[span.cause] += span.count
        (start, end), (first, last) = bounds(span), ranges.get(span.cause, (math.inf, -math.inf))
        ranges[span.cause] = min(start, first), max(end, last)
    for cause, (start, end) in ranges.items():
        values = {
            "cause": cause_title(cause),
            "count": f"{counts[cause]:,}",
            "start": _("the beginning") if math.isinf(start) else _day(start),
            "end": _("now") if math.isinf(end) else _day(end),
        }
        if cause == SINCE:
            since = _("Nothing has been harvested since %(start)s UTC.")
            yield (_("The finished harvests reach only to %(start)s UTC.") if is_unfinished else since) % values
        elif cause == BEFORE:
            yield _("Posts from before %(end)s UTC were not asked for.") % values
        elif cause == UNHARVESTED:
            yield _("Between %(start)s and %(end)s there are times for which seeds were not harvested.") % values
        elif cause == REMOVED:
            yield _("Seeds have been removed. Their posts stop at %(start)s UTC, or later.") % values
        else:
            yield (
                ngettext(
                    "%(cause)s: posts are missing between %(start)s and %(end)s (%(count)s gap).",
                    "%(cause)s: posts are missing between %(start)s and %(end)s (%(count)s gaps).",
                    counts[cause],
                )
                % values
            )


def _other_lines(digest: Digest, new_lists: Counter[str]) -> Iterator[str]:
    for platform, seeds in (Counter(digest.never_harvested) + new_lists).items():
        text = ngettext(
            "%(count)s seed on %(platform)s has never been harvested.",
            "%(count)s seeds on %(platform)s have never been harvested.",
            seeds,
        )
        yield text % {"count": f"{seeds:,}", "platform": platform}
    if deleted := digest.deleted_posts:
        text = ngettext(
            "%s post was found deleted, and is not counted.",
            "%s posts were found deleted, and are not counted.",
            deleted,
        )
        yield text % f"{deleted:,}"
    if count := digest.lost.get("posts"):
        text = ngettext(
            "%s gap in seeds or threads may cost posts of any time.",
            "%s gaps in seeds or threads may cost posts of any time.",
            count,
        )
        yield text % f"{count:,}"
    if count := digest.lost.get("media"):
        yield ngettext("%s photo or video is missing.", "%s photos or videos are missing.", count) % f"{count:,}"
    if count := digest.lost.get("links"):
        yield (
            ngettext(
                "%s page is missing, so its words are not found.",
                "%s pages are missing, so their words are not found.",
                count,
            )
            % f"{count:,}"
        )
    if count := digest.lost.get("minor"):
        text = ngettext(
            "There is %s minor gap, such as a dead link or a count that is a little short.",
            "There are %s minor gaps, such as dead links and counts that are a little short.",
            count,
        )
        yield text % f"{count:,}"
    if digest.is_imported:
        yield _("It has imported posts. What the tool that collected them missed is mostly not known.")


def missing_from(served: ServedCollection, since: float | None = None, until: float | None = None) -> list[str]:
    digest = served.digest
    if digest is None or digest.error:
        return [_("What is missing has not been worked out yet, so take any count as too low.")]
    start, end = -math.inf if since is None else since, math.inf if until is None else until
    spans = (span for span in spans_of(served) if bounds(span)[0] < end and bounds(span)[1] > start)
    lines = [*_span_lines(spans, digest.is_unfinished), *_other_lines(digest, _new_lists(served))]
    if digest.is_unfinished:
        lines.append(_("A harvest is not finished. What it has yet to fetch, or has just fetched, is missing too."))
    elif served.latest_harvest != next((each.id for each in digest.harvests), ""):
        lines.append(_("A later harvest is still being taken into account."))
    if served.withdrawals:
        lines.append(_("Some material has been withdrawn, and is not counted."))
    return lines
