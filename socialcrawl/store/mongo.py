"""The store for many machines. Transactions need a replica set, of one member if need be."""

import random
import re
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import msgspec
from pymongo import InsertOne, MongoClient, ReplaceOne, UpdateOne, WriteConcern, errors
from pymongo.client_session import ClientSession
from pymongo.read_concern import ReadConcern

from socialcrawl.schema.table import Group, K, T, Table
from socialcrawl.store.base import R, Store, StoreUnavailable, by_size
from socialcrawl.store.migrations import DROPPED, Version
from socialcrawl.store.mongo_snapshot import Head, Row, Snapshot
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import InputError, SocialcrawlError

_ORDER = [("ord", 1), ("_id", 1)]
_ROWS = 1000
_ALL = 1 << 30  # as a batch's size, which is otherwise 101 documents
_READS, _MOST_WEIGHT, _ROW_WEIGHT = 200, 1 << 21, 200
_FEW = 100  # new documents that are upserted with the others, to save a round trip
_CONFLICT_SECONDS = 5
_PACK_ABOVE = 1 << 16  # bytes; a document may have 16 MB, and a transaction must fit in the server's cache
_LONG_SECONDS = 10
_MAX_EXPIRED = 3  # long commits in a row that the server gave up
_EXPIRED = (251, 290)  # NoSuchTransaction, TransactionExceededLifetimeLimitSeconds
# The network, elections, shutdowns, time limits and a full disk.
_PASSING = (6, 7, 24, 43, 50, 64, 89, 91, 133, 134, 175, 189, 237, 262, 365, 9001, 10107, 11600, 11601, 11602, 13435, 13436, 14031)  # fmt: skip
_HOST = re.compile(r"https?://(\[[^\]]+\]|[^/:]+)")
_encode = msgspec.json.Encoder().encode


def host_of(key: str) -> str:
    """The shard key. A host's entries lie together; the few that are not URLs share the empty host."""
    found = _HOST.match(key)
    return found[1] if found else ""


def _packed(document: bytes) -> str | bytes:
    return zlib.compress(document, 1) if len(document) > _PACK_ABOVE else document.decode()


def _unpacked(stored: str | bytes) -> str:
    return stored if isinstance(stored, str) else zlib.decompress(stored).decode()


def _row(table: Table[K, T], document: T) -> Row:
    key = str(table.key(document))
    groups = {index: str(group) for index, find in table.groups.items() if (group := find(document)) is not None}
    return {"host": host_of(key), "_id": key, **groups, "ord": table.order(document), "doc": _packed(_encode(document))}


def _by_keys(keys: list[str]) -> Row:
    return {"host": {"$in": list(set(map(host_of, keys)))}, "_id": {"$in": keys}}


def _by_group(index: str, group: Group, until: float | None = None) -> Row:
    shards = {"host": {"$in": [group, ""]}} if index == "queue" else {}
    return {index: str(group)} | shards | ({} if until is None else {"ord": {"$lte": until}})


def _decoded(table: Table[K, T], rows: Iterable[Row]) -> list[T]:
    return table.decode(f"[{','.join(_unpacked(row['doc']) for row in rows)}]")


class _Read(NamedTuple):
    table: str
    query: Row
    weight: int  # in bytes: its keys, and a share for each row that may come
    limit: int  # of a group, in order; 0 for documents by key
    take: Callable[[list[Row]], None]


def _reads(table: str, snapshot: Snapshot) -> Iterator[_Read]:
    keys, heads = snapshot.take_wanted()
    for batch in by_size(keys, _ROWS):
        yield _Read(
            table, _by_keys(batch), sum(map(len, batch)) + _ROW_WEIGHT * len(batch), 0, partial(snapshot.learn, batch)
        )
    for head in heads:
        query, weight = _by_group(*head.place, head.until), _ROW_WEIGHT * min(head.limit, _ROWS)
        yield _Read(table, query, weight, head.limit, partial(snapshot.learn_head, head))


def _joined(reads: list[_Read]) -> Iterator[list[_Read]]:
    """As many as one aggregation can take: it may have 1,000 stages and 16 MB."""
    batch: list[_Read] = []
    for read in reads:
        if batch and (len(batch) == _READS or sum(each.weight for each in batch) + read.weight > _MOST_WEIGHT):
            yield batch
            batch = []
        batch.append(read)
    if batch:
        yield batch


def _is_passing(error: Exception) -> bool:
    if isinstance(error, errors.BulkWriteError):
        return all(each["code"] in _PASSING for each in error.details["writeErrors"])
    if isinstance(error, errors.OperationFailure):
        labels = ("RetryableWriteError", "UnknownTransactionCommitResult")
        return error.code in _PASSING or any(map(error.has_error_label, labels))
    return isinstance(error, errors.ConnectionFailure)


class MongoStore(Store):
    shared = True

    def __init__(self, url: str, name: str, tables: Sequence[Table[Any, Any]]) -> None:
        """`name` is the database's, unless the URL gives one."""
        try:
            self._client: MongoClient[dict[str, Any]] = MongoClient(url, serverSelectionTimeoutMS=3000)
        except (errors.PyMongoError, ValueError):  # the message could repeat a password
            raise InputError("--store: not a MongoDB URL, such as mongodb://host:27017/name") from None
        self._db = self._client.get_default_database(name)
        self._tables = tables
        self._session: ClientSession | None = None
        self._expired = 0
        self._snapshots: dict[Table[Any, Any], Snapshot] = {}  # of this transaction
        with self._reaching():
            hello = self._client.admin.command("hello")
            if "setName" not in hello and hello.get("msg") != "isdbgrid":
                raise InputError("--store: transactions need a replica set; start mongod with --replSet")
        self._joins_reads = "setName" in hello  # a transaction cannot look up in a sharded collection

    def version(self) -> Version:
        with self._reaching():
            about = self._db.about.find_one({"_id": "format"}, session=self._session) or {}
        return Version(about.get("version", 0), about.get("table", ""), about.get("after", ""))

    def _set_version(self, version: Version) -> None:
        """Machines that migrate together all write this document, so only one of them commits each batch."""
        about = {"version": version.format, "table": version.table, "after": version.after}
        with self._reaching():
            self._db.about.replace_one({"_id": "format"}, about, upsert=True, session=self._session)

    def _raw_documents(self, table: str, after: str, limit: int) -> list[tuple[str, bytes | str]]:
        with self._reaching():
            rows = self._db[table].find({"_id": {"$gt": after}}, limit=limit, sort=_ORDER[1:], session=self._session)
            return [(row["_id"], _unpacked(row["doc"])) for row in rows]

    def _replace_raw(self, table: str, documents: list[tuple[str, bytes]]) -> None:
        updates = [
            UpdateOne({"host": host_of(key), "_id": key}, {"$set": {"doc": _packed(document)}})
            for key, document in documents
        ]
        with self._reaching():
            self._db[table].bulk_write(updates, session=self._session)

    def _create_tables(self) -> None:
        with self._reaching():
            for name in ("about", *(table.name for table in self._tables)):
                with suppress(errors.CollectionInvalid):
                    self._db.create_collection(name)
            for name in DROPPED:
                self._db.drop_collection(name)
            for table in self._tables:
                for index in table.groups:
                    self._db[table.name].create_index(
                        [(index, 1), *_ORDER], partialFilterExpression={index: {"$exists": True}}
                    )

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (errors.PyMongoError, errors.DocumentTooLarge) as error:
            if (
                self._session
                and isinstance(error, errors.OperationFailure)
                and (error.has_error_label("TransientTransactionError") or error.code in _EXPIRED)
            ):
                raise _Conflict(error.code) from error
            if isinstance(error, errors.OperationFailure) and error.code in (13, 18):
                raise InputError("--store: MongoDB refused the login, or the user lacks rights") from None
            cause = str(error).partition(",")[0][:200]
            if _is_passing(error):
                raise StoreUnavailable(f"MongoDB cannot be reached: {cause}") from error
            raise SocialcrawlError(f"MongoDB refused a request, and would do so again: {cause}") from error

    def transact(self, work: Callable[[], R]) -> R:
        deadline, pause = time.time() + _CONFLICT_SECONDS, 0.01
        while True:
            began = time.time()
            try:
                with self._reaching(), self._client.start_session() as session:
                    self._session = session
                    with (
                        self._reaching(),
                        session.start_transaction(ReadConcern("snapshot"), WriteConcern("majority", j=True)),
                    ):
                        result = work()
                        for table in self._snapshots:
                            self._send(table)
                self._expired = 0
                return result
            except _Conflict as conflict:
                self._expired += conflict.args[0] in _EXPIRED and time.time() - began > _LONG_SECONDS
                if self._expired >= _MAX_EXPIRED:
                    raise SocialcrawlError(
                        "a commit takes longer than MongoDB allows: raise the server's"
                        " transactionLifetimeLimitSeconds. The same command then resumes."
                    ) from None
                if time.time() > deadline:
                    raise StoreUnavailable("MongoDB is busy with another worker's commit") from None
                time.sleep(random.random() * (pause := min(2 * pause, 0.5)))
            finally:
                self._session = None
                self._snapshots = {}

    def _find(self, table: str, query: Row, limit: int = 0, order: Any = None) -> list[Row]:
        with self._reaching():
            return list(self._db[table].find(query, limit=limit, sort=order, batch_size=_ALL, session=self._session))

    def _snapshot(self, table: Table[K, T]) -> Snapshot:
        """Outside a transaction, nothing is remembered."""
        if self._session and table not in self._snapshots:
            self._snapshots[table] = Snapshot(table.groups)
        return self._snapshots.get(table) or Snapshot(table.groups)

    def expect(self, table: Table[K, T], keys: Iterable[K]) -> None:
        self._snapshot(table).wanted_keys.update(map(str, keys))

    def expect_first(self, table: Table[K, T], index: str, groups: Iterable[Group], limit: int) -> None:
        if self._joins_reads:
            self._snapshot(table).wanted_heads.update(Head((index, str(group)), limit) for group in groups)

    def _read_wanted(self, table: Table[K, T], snapshot: Snapshot) -> None:
        """And, in the same round trip, what is wanted of other tables."""
        snapshots = self._snapshots if self._session and self._joins_reads else {table: snapshot}
        reads = [read for each, known in snapshots.items() for read in _reads(each.name, known)]
        for batch in _joined(reads) if self._session and self._joins_reads else batched(reads, 1):
            for read, rows in zip(batch, self._read_together(batch), strict=True):
                read.take(rows)

    def _read_together(self, reads: list[_Read]) -> list[list[Row]]:
        """Only an aggregation can read several collections. It starts from the one document in `about`."""
        if len(reads) == 1:
            return [self._find(read.table, read.query, read.limit, _ORDER if read.limit else None) for read in reads]
        stages: list[Row] = [{"$match": {"_id": "format"}}]
        for number, read in enumerate(reads):
            start = [{"$sort": dict(_ORDER)}, {"$limit": read.limit}] if read.limit else []
            pipeline = [{"$match": read.query}, *start, {"$set": {"read": number}}]
            stages.append({"$lookup": {"from": read.table, "pipeline": pipeline, "as": f"r{number}"}})
        stages.append({"$project": {"row": {"$concatArrays": [f"$r{number}" for number in range(len(reads))]}}})
        stages += [{"$unwind": "$row"}, {"$replaceWith": "$row"}]
        found: list[list[Row]] = [[] for _ in reads]
        with self._reaching():
            for row in self._db.about.aggregate(stages, self._session, batchSize=_ALL):
                found[row.pop("read")].append(row)
        return found

    def get_many(self, table: Table[K, T], keys: Collection[K]) -> list[T]:
        snapshot, names = self._snapshot(table), dict.fromkeys(map(str, keys))
        if not all(map(snapshot.knows, names)):
            snapshot.wanted_keys.update(names)
            self._read_wanted(table, snapshot)
        return _decoded(table, filter(None, map(snapshot.row, names)))

    def first(self, table: Table[K, T], index: str, group: Group, limit: int, until: float | None = None) -> list[T]:
        snapshot, head = self._snapshot(table), Head((index, str(group)), limit, until)
        if (rows := snapshot.head(head)) is None:
            snapshot.wanted_heads.add(head)
            self._read_wanted(table, snapshot)
            rows = snapshot.head(head)
        assert rows is not None
        return _decoded(table, rows)

    def put(self, table: Table[K, T], documents: Iterable[T]) -> None:
        for batch in batched(documents, _ROWS):
            self._write(table, {row["_id"]: row for row in map(partial(_row, table), batch)})

    def delete(self, table: Table[K, T], keys: Collection[K]) -> None:
        self._write(table, dict.fromkeys(map(str, keys)))

    def _write(self, table: Table[K, T], rows: Mapping[str, Row | None]) -> None:
        """In a transaction they wait for its end, or for a query that only the server can answer."""
        snapshot = self._snapshot(table)
        for key, row in rows.items():
            snapshot.write(key, row)
        if not self._session:
            self._send(table, snapshot)

    def _send(self, table: Table[K, T], snapshot: Snapshot | None = None) -> None:
        """New documents are inserted: with upserts, a large sitemap's commit outlasts a transaction's lifetime."""
        new, others, gone = (snapshot or self._snapshot(table)).take_changes()
        if others and len(new) <= _FEW:
            new, others = [], new + others
        replacements = (ReplaceOne({"host": row["host"], "_id": row["_id"]}, row, upsert=True) for row in others)
        requests: list[InsertOne[Row] | ReplaceOne[Row]] = [*map(InsertOne, new), *replacements]
        with self._reaching():
            for batch in batched(requests, _ROWS):
                self._db[table.name].bulk_write(batch, session=self._session)
            for keys in by_size(gone, _ROWS):
                self._db[table.name].delete_many(_by_keys(keys), session=self._session)

    def among(self, table: Table[K, T], index: str, groups: Collection[Group]) -> list[T]:
        self._send(table)
        found = (self._find(table.name, {index: {"$in": batch}}) for batch in by_size(map(str, groups), _ROWS))
        return [document for rows in found for document in _decoded(table, rows)]

    def count(self, table: Table[K, T], index: str, group: Group, limit: int) -> int:
        self._send(table)
        with self._reaching():
            return self._db[table.name].count_documents(_by_group(index, group), self._session, limit=limit)

    def _scan(self, table: Table[K, T], index: str, group: Group, texts: list[str]) -> Iterator[T]:
        within = _by_group(index, group) if index else {}
        if texts:
            found = {"$regex": "|".join(map(re.escape, texts)), "$options": "i"}
            within["$or"] = [{"doc": found}, {"doc": {"$type": "binData"}}]
        order, limit = _ORDER if index else _ORDER[1:], table.at_once or _ROWS

        def page(after: Row, size: int) -> list[Row]:
            self._send(table)
            return self._find(table.name, within | after, size, order)

        rows = page({}, limit)
        while True:
            yield from _decoded(table, rows)
            if len(rows) < limit:
                return
            last = rows[-1]
            rows = page({"_id": {"$gt": last["_id"]}} | ({"ord": last["ord"]} if index else {}), limit)
            if index and len(rows) < limit:
                rows += page({"ord": {"$gt": last["ord"]}}, limit - len(rows))

    def close(self) -> None:
        self._client.close()


class _Conflict(Exception):
    """Another worker wrote the same document first, or the server gave the transaction up. It holds the code."""
