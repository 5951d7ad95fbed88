"""The search index, on tantivy. It holds no text that can be read back, and gives the catalog's numbers of posts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import tantivy
from tantivy import FieldType, Occur, Order, Query

from socialcrawl.search.query import Node, Phrase
from socialcrawl.search.words import analyzer
from socialcrawl.util.errors import InputError

FACETS = ("platform", "month", "language", "account", "hashtag", "host")
_ID_BITS = 31
_FIRST, _LAST = -(1 << 30), 7 << 30  # seconds; earlier and later dates sort with 1935 and 2208
_WRITER_BYTES = 48_000_000
_BATCH = 50_000
_HAS_EARLIER = "has earlier versions"  # a label


def _sort_key(moment: float) -> int:
    return int(min(max(moment, _FIRST), _LAST - 1)) - _FIRST << _ID_BITS


class Document(msgspec.Struct, omit_defaults=True, gc=False):
    """A post. Its texts are folded."""

    text: list[str] = []
    page: list[str] = []  # of those that it links to
    earlier: list[str] = []  # of its earlier versions
    label: list[str] = []  # what filters ask for
    platform: list[str] = []
    month: list[str] = []
    language: list[str] = []
    account: list[str] = []
    hashtag: list[str] = []
    host: list[str] = []
    id: int = 0
    newest: int = 0


class Counts(NamedTuple):
    facets: dict[str, dict[str, int]]
    periods: dict[int, int]  # by their start. Posts with no date are in none


@dataclass
class Condition:
    query: Node | None = None
    in_pages: bool = True
    labels: list[Sequence[str]] = field(default_factory=list)  # one of each must be there
    without: Sequence[str] = ()
    since: float | None = None
    until: float | None = None
    in_earlier: bool = False


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in ("text", "page", "earlier"):
        builder.add_text_field(name, tokenizer_name="words")
    builder.add_text_field("label", tokenizer_name="raw", index_option="basic")
    for name in FACETS:
        builder.add_text_field(name, fast=True, tokenizer_name="raw", index_option="basic")
    builder.add_unsigned_field("id", indexed=True, fast=True)
    builder.add_unsigned_field("newest", fast=True)
    return builder.build()


class SearchIndex:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._schema = _schema()
        self._index = tantivy.Index(self._schema, str(folder))
        self._index.register_tokenizer("words", analyzer())
        self._index.config_reader("manual")
        self._writer: tantivy.IndexWriter | None = None
        self._encode = msgspec.json.Encoder().encode

    def begin(self, last_id: int) -> None:
        """Posts above `last_id` are from a commit that the catalog did not follow."""
        self._writer = self._index.writer(_WRITER_BYTES, 1)
        self._writer.delete_documents_by_query(self._range("id", last_id + 1, None))

    def put(self, id: int, created: float, document: Document, is_new: bool) -> None:
        assert self._writer is not None
        if not is_new:
            self._writer.delete_documents_by_query(Query.term_query(self._schema, "id", id))
        document.id, document.newest = id, _sort_key(created) + id
        if document.earlier:
            document.label.append(_HAS_EARLIER)
        self._writer.add_json(self._encode(document).decode())

    def commit(self) -> None:
        assert self._writer is not None
        self._writer.commit()

    def end(self) -> None:
        if writer := self._writer:
            self._writer = None
            writer.wait_merging_threads()
            vars(self).pop("_searcher", None)

    @cached_property
    def _searcher(self) -> tantivy.Searcher:
        self._index.reload()
        return self._index.searcher()

    def _range(self, name: str, low: int, high: int | None) -> Query:
        """From `low`, and below `high`."""
        return Query.range_query(self._schema, name, FieldType.Unsigned, low, (1 << 64 if high is None else high) - 1)

    def _phrase(self, name: str, phrase: Phrase) -> Query:
        *first, last = phrase.words
        if not phrase.is_prefix:
            if first:
                return Query.phrase_query(self._schema, name, [*first, last])
            return Query.term_query(self._schema, name, last, "basic")
        pattern = ["".join(rf"\x{{{ord(letter):x}}}" for letter in word) for word in phrase.words]
        if first:
            return Query.regex_phrase_query(self._schema, name, [*pattern[:-1], pattern[-1] + ".*"])
        return Query.regex_query(self._schema, name, pattern[0] + ".*")

    def _words(self, node: Node, fields: Sequence[str]) -> Query:
        if isinstance(node, Phrase):
            return _joined(Occur.Should, [self._phrase(name, node) for name in fields])
        parts = [self._words(part, fields) for part in node.parts]
        if node.operator == "NOT":
            return Query.all_query().and_must_not_match(*parts)
        return _joined(Occur.Must if node.operator == "AND" else Occur.Should, parts)

    def _label(self, labels: Sequence[str]) -> Query:
        return _joined(Occur.Should, [Query.term_query(self._schema, "label", label, "basic") for label in labels])

    def _query(self, condition: Condition) -> Query:
        must = [self._label(labels) for labels in condition.labels]
        if condition.query:
            ways = [self._words(condition.query, ("text", "page") if condition.in_pages else ("text",))]
            if condition.in_earlier:
                ways.append(self._label([_HAS_EARLIER]).and_must_match(self._words(condition.query, ("earlier",))))
            must.append(_joined(Occur.Should, ways))
        if condition.since is not None:
            must.append(self._range("newest", _sort_key(condition.since) + 1, None))
        if condition.until is not None:
            must.append(self._range("newest", 0, _sort_key(condition.until) + 1))
        never = [(Occur.MustNot, self._label([label])) for label in condition.without]
        return Query.boolean_query([*((Occur.Must, part) for part in must or [Query.all_query()]), *never])

    def _search(self, query: Query, limit: int, **options: Any) -> Any:
        try:
            return self._searcher.search(query, limit, **options)
        except ValueError as error:
            if "max expansions" not in str(error):
                raise
            raise InputError(
                "the query: too many words begin as the end of its phrase does. Give more letters"
            ) from None

    def check(self) -> None:
        """Raises ValueError if a file of it is missing or cannot be read."""
        _ = self._searcher

    def newest(self, condition: Condition, limit: int, offset: int) -> tuple[int, list[int]]:
        """How many match, and the numbers of some."""
        most = max(1, self._searcher.num_docs)
        found = self._search(
            self._query(condition), min(max(limit, 1), most), order_by_field="newest", offset=min(offset, most)
        )
        return found.count, [key & (1 << _ID_BITS) - 1 for key, _ in found.hits[:limit]]

    def only_earlier(self, condition: Condition) -> int:
        """How many more would match by an earlier version."""
        edited = replace(condition, labels=[*condition.labels, [_HAS_EARLIER]])
        return self.newest(replace(edited, in_earlier=True), 0, 0)[0] - self.newest(edited, 0, 0)[0]

    def every(self, condition: Condition) -> Iterator[list[int]]:
        """The numbers of all that match, in batches, as they were captured."""
        query, after = self._query(condition), 0
        while hits := self._search(
            query.and_must_match(self._range("id", after + 1, None)),
            _BATCH,
            count=False,
            order_by_field="id",
            order=Order.Asc,
        ).hits:
            yield [id for id, _ in hits]
            after = hits[-1][0]

    def counts(self, condition: Condition, facets: Sequence[str], size: int, step: int = 0) -> Counts:
        """The commonest values of these facets, and with a `step` of seconds the posts over time."""
        # Each segment gives its own commonest, so it is asked for many more than are shown.
        wanted: dict[str, Any] = {
            name: {"terms": {"field": name, "size": size, "segment_size": 50 * size}} for name in facets
        }
        if step:
            bars = {"interval": step << _ID_BITS, "offset": -_FIRST % step << _ID_BITS, "min_doc_count": 1}
            wanted["time"] = {"histogram": {"field": "newest", **bars}}
        found = {
            name: {bucket["key"]: bucket["doc_count"] for bucket in result["buckets"]}
            for name, result in self._searcher.aggregate(self._query(condition), wanted).items()
        }
        periods = {round(key / (1 << _ID_BITS)) + _FIRST: count for key, count in found.get("time", {}).items()}
        return Counts({name: found[name] for name in facets}, {at: n for at, n in periods.items() if at > _FIRST})


def _joined(occur: Occur, parts: list[Query]) -> Query:
    if len(parts) < 2:
        return parts[0] if parts else Query.empty_query()
    return Query.boolean_query([(occur, part) for part in parts])
