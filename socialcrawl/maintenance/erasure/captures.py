"""Works out what an erasure changes in one WARC."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import brotli
import msgspec

from socialcrawl.catalog.extract import extract
from socialcrawl.catalog.redaction import Redactor, head_for
from socialcrawl.collection.subjects import marker, read_subject
from socialcrawl.config.plugins import Plugins
from socialcrawl.maintenance.erasure.lines import Lines
from socialcrawl.maintenance.erasure.plan import NewPayload, Plan
from socialcrawl.maintenance.erasure.scrubber import Scrubber
from socialcrawl.schema.capture import Edits
from socialcrawl.schema.entry import Location
from socialcrawl.schema.exchange import Body, Exchange
from socialcrawl.schema.remains import NOTE
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.warc.blanks import blank
from socialcrawl.warc.names import WEB_SERIES, series_of_file
from socialcrawl.warc.post_queries import lookup_url
from socialcrawl.warc.reader import REFERS_TO_URL, exchange_in, provenance_in
from socialcrawl.warc.records import FORMAT, PROVENANCE, REDACTED, Provenance
from socialcrawl.warc.rewriting import Raw, fitted, raw_records

_MARKERS = re.compile(r'data-of="([^"]+)"')
_OTHERS_WORDS = re.compile(r'(?s)<article data-of=.*?</article>|<p class="text.*?</p>')  # their markers say whose
_LINKS = re.compile(r'href="([^"]+)"')
_PERIOD = re.compile(r"[?&]period=.*")
_INDEXED = ("response", "revisit", "resource")
_ID = "WARC-Record-ID"


class Patch(NamedTuple):
    offset: int
    data: Iterable[bytes]  # as many as it covers
    indexed: list[int]  # the offsets of the indexed records among those


def _captures(records: Iterable[Raw]) -> Iterator[list[Raw]]:
    """A response, a revisit or a resource, with the records that go with it."""
    group: list[Raw] = []
    for record in records:
        if group and "WARC-Concurrent-To" not in record.headers:
            yield group
            group = []
        if group or record.type in _INDEXED:
            group.append(record)
    yield from [group] if group else []


def _lookup_url(path: Path, records: list[Raw]) -> str:
    provenance = provenance_in(path, records[-1].data) if b'"posted"' in records[-1].data else None
    return lookup_url(records[0].url, provenance.posted if provenance else "")


def _span(records: list[Raw]) -> int:
    return records[-1].offset + records[-1].length - records[0].offset


def _patch(records: list[Raw], data: Iterable[bytes]) -> Patch:
    return Patch(records[0].offset, data, [record.offset for record in records if record.type in _INDEXED])


class Rewriter:
    def __init__(self, plan: Plan, plugins: Plugins, scrubber: Scrubber, spool: Path) -> None:
        self._plan, self._plugins, self._scrubber, self._spool = plan, plugins, scrubber, spool
        self._lines = Lines(scrubber, plan)
        self._redactor = Redactor(plugins, plan.erased, plan.may_be_named_in)
        self.posts_taken = self._redactor.posts_taken  # one may stand in a reply under an id that no order names
        self._markers = set(map(marker, (*map(read_subject, plan.subjects), *plan.named_accounts)))

    def _read(self, path: Path) -> Iterator[list[Raw]]:
        is_web = series_of_file(path.name) in WEB_SERIES
        return _captures(raw_records(path, lambda kind: not is_web or kind != "response", self._spool))

    def survey(self, path: Path) -> None:
        """Notes in the plan which payloads go or change. It also shows that every reply can be read and has room."""
        series = series_of_file(path.name)
        for records in self._read(path) if series in ("views", "api") else ():
            first = records[0]
            if series == "views" and first.type == "resource" and self._shows_it(first):
                self._plan.views.add(first.digest)
            elif series == "api" and first.type != "revisit":
                self._of_capture(path, records)

    def _shows_it(self, view: Raw) -> bool:
        page = view.data.decode()
        is_marked = not self._markers.isdisjoint(" ".join(_MARKERS.findall(page)).split())
        own_words = f"{view.url} {_OTHERS_WORDS.sub('', page)}"
        return is_marked or self._has_its_hashtag(view.url, own_words) or self._scrubber.names_it(own_words)

    def _has_its_hashtag(self, url: str, own_words: str) -> bool:
        """Such a list, or a directory that has led to it."""
        lists = self._plan.hashtag_views
        addresses = (_PERIOD.sub("", url), *map(html.unescape, _LINKS.findall(own_words))) if lists else ()
        return any(address.lower() in lists for address in addresses)

    def patches(self, path: Path) -> Iterator[Patch]:
        series, erased = series_of_file(path.name), self._plan.erased
        for records in self._read(path):
            first = records[0]
            if series == "views":
                is_gone = first.digest in self._plan.views or self._scrubber.text(first.url) != first.url
                patch = _patch(records, blank(_span(records))) if is_gone else None
            elif series == "metadata":
                patch = self._of_log(path, first)
            elif series in WEB_SERIES and erased.has_url(_lookup_url(path, records)):
                patch = _patch(records, blank(_span(records)))
            else:
                patch = self._of_capture(path, records)
            yield from [patch] if patch else []

    def _fit(self, path: Path, old: list[Raw], choices: Iterable[list[Raw]]) -> Patch:
        if (data := fitted(choices, _span(old), self._spool)) is None:
            raise SocialcrawlError(f"{path} at offset {old[0].offset}: what is to stay there does not fit")
        return _patch(old, data)

    def _of_log(self, path: Path, record: Raw) -> Patch | None:
        change = self._lines.for_file(record.url.partition("?")[0].partition("/crawl/")[2])
        if change is None:
            return None
        block = Body(spool=self._spool)
        for line in record.block.lines():
            block.write(change(line))
        if block.digest == record.block.digest:
            return None
        return self._fit(path, [record], [[_changed(record, block, block.digest)]])

    def _of_capture(self, path: Path, records: list[Raw]) -> Patch | None:
        """One that stays. Its records may name the subject, and an API's reply may hold it."""
        first, last = records[0], records[-1]
        if last.type != "metadata" or not (old := provenance_in(path, last.data)):
            return None
        url = first.url if old.job.is_web else self._scrubber.call(first.url)
        provenance, redacted = self._provenance(old, first, url), None
        if not old.job.is_web and first.type != "revisit":
            old.complete(exchange := exchange_in(first.headers, BytesIO(first.data)))
            self._refuse_unreadable(path, old)
            redacted = self._redactor.redacted(old.job, exchange, provenance.job)
        if redacted:
            self._plan.replies[first.headers[_ID]] = NewPayload(
                Location(path.name, first.offset), redacted.body.digest, redacted.body.size
            )
            provenance.remains, provenance.notes = redacted.remains, redacted.notes
        elif original := self._plan.replies.get(first.headers.get("WARC-Refers-To", "")):
            provenance.notes, provenance.original = list(dict.fromkeys([*provenance.notes, NOTE])), original.place
        new = [self._first(first, url, redacted, old.job.is_web)]
        # A request for the subject has nothing else to show, and what a processor has added may repeat the reply.
        is_own = url != first.url or provenance.job.targets[0].ref != old.job.targets[0].ref
        for record in records[1:-1]:
            if record.type == "request" and not is_own:
                new.append(_changed(record, Body(self._lines.text(record.data))))
            elif record.type == "resource" and not (is_own or NOTE in provenance.notes):
                new.append(record)
        new.append(self._metadata(last, url, old, provenance, redacted))
        same = next((n for n, pair in enumerate(zip(records, new, strict=False)) if not _is_same(*pair)), None)
        if same is None:
            return None
        start = min(same, len(records) - 2) if records[-2].type == "request" and same else same
        return self._fit(path, records[start:], self._ways_to_fit(new[start:], redacted))

    def _ways_to_fit(self, records: list[Raw], redacted: Exchange | None) -> Iterator[list[Raw]]:
        """A server may have packed its reply harder than gzip can."""
        yield records
        yield (records := [record for record in records if record.type != "request"])
        if redacted and redacted.head:
            head, _, body = records[0].data.partition(b"\r\n\r\n")
            payload, id = Body(packed := brotli.compress(body)), records[0].headers[_ID]
            self._plan.replies[id] = NewPayload(self._plan.replies[id].place, payload.digest, payload.size, "br")
            head = head_for(head, payload.size, "br")
            yield [_changed(records[0], Body(head + packed), payload.digest), *records[1:]]

    def _refuse_unreadable(self, path: Path, provenance: Provenance) -> None:
        job = provenance.job
        if not self._plugins.can_read(job.target.ref, job.is_segment):
            raise SocialcrawlError(f"{path} holds replies of {job.target.platform}: install that plugin first")

    def _provenance(self, old: Provenance, first: Raw, url: str) -> Provenance:
        """What components made of an erased post goes. What they made of others' stays as it is."""
        fields = self._scrubber.json(msgspec.to_builtins(msgspec.structs.replace(old, edits=None, remains=[])))
        new = msgspec.convert(fields, Provenance)
        new.remains, new.edits = old.remains, old.edits and self._edits(old.job.target.platform, old.edits)
        if old.job.is_web:
            new.job.url = old.job.url
            new.job.targets[0].url = old.job.targets[0].url  # type: ignore[union-attr]
        else:
            new.job.url = self._scrubber.call(old.job.url)
        return new

    def _edits(self, platform: str, edits: Edits) -> Edits:
        erased = self._plan.erased
        return Edits(
            [post for post in edits.posts if not erased.takes_post(platform, post)],
            [account for account in edits.accounts if not erased.takes_account(platform, account)],
            [link for link in edits.links if not erased.has_url(link.url)],
            {id: why for id, why in edits.dropped_posts.items() if not erased.has_post(platform, id)},
            {id: why for id, why in edits.dropped_accounts.items() if not erased.has_account(platform, id)},
            {url: why for url, why in edits.dropped_links.items() if not erased.has_url(url)},
        )

    def _first(self, record: Raw, url: str, redacted: Exchange | None, is_web: bool) -> Raw:
        headers, block = record.headers | {"WARC-Target-URI": url}, record.block
        if is_web and self._plan.erased.has_url(
            headers.get(REFERS_TO_URL, "")
        ):  # it has been made whole under its own URL
            headers |= {REFERS_TO_URL: url, "WARC-Refers-To-Date": headers["WARC-Date"]}
            headers.pop("WARC-Refers-To", None)
        if is_web:
            return replace(record, headers=headers)
        if REFERS_TO_URL in headers:
            headers[REFERS_TO_URL] = self._scrubber.call(headers[REFERS_TO_URL])
        if redacted:
            block = Body(self._lines.text(redacted.head) + redacted.body.start(redacted.body.size))
        elif record.type != "resource":
            head, end, payload = record.data.partition(b"\r\n\r\n")
            block = Body(self._lines.text(head) + end + payload)
        if changed := self._plan.replies.get(headers[_ID] if redacted else headers.get("WARC-Refers-To", "")):
            marks = dict.fromkeys([*filter(None, headers.get(REDACTED, "").split(", ")), NOTE])
            headers |= {"WARC-Payload-Digest": changed.digest, REDACTED: ", ".join(marks)}
            if not redacted and record.digest != changed.digest:  # a revisit, which is served with its own headers
                block = Body(head_for(block.start(block.size), changed.size, changed.coding))
        return replace(record, headers=headers, block=block)

    def _metadata(self, record: Raw, url: str, old: Provenance, new: Provenance, redacted: Exchange | None) -> Raw:
        """A page's outlinks are its author's words. Those of a redacted reply are found anew."""
        is_redacted, lines = NOTE in new.notes and new != old, []
        links = {link.url for link in extract(self._plugins, new.job, redacted).links} if redacted else set()
        for line in record.data.splitlines():
            if line.startswith(f"{PROVENANCE}: ".encode()):
                own = f"{PROVENANCE}: ".encode() + msgspec.json.encode(msgspec.structs.replace(new, format=FORMAT))
                lines.append(line if new == old else own)
            elif not line.startswith(b"outlink: "):
                lines.append(self._lines.text(line))
            elif not (is_redacted or redacted) or line.split()[1].decode() in links:
                lines.append(line)
        return replace(
            record, headers=record.headers | {"WARC-Target-URI": url}, block=Body(b"\r\n".join(lines) + b"\r\n")
        )


def _changed(record: Raw, block: Body, digest: str = "") -> Raw:
    return replace(record, block=block, headers=record.headers | ({"WARC-Payload-Digest": digest} if digest else {}))


def _is_same(old: Raw, new: Raw) -> bool:
    return old.headers == new.headers and (old.block is new.block or old.block.digest == new.block.digest)
