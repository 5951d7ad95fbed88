"""The store for many machines. Transactions need a replica set, of one member if need be."""

import random
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from pymongo import InsertOne, MongoClient, ReplaceOne, UpdateOne, WriteConcern, errors
from pymongo.client_session import ClientSession
from pymongo.read_concern import ReadConcern

from socialcrawl.schema.table import Group, K, T, Table
from socialcrawl.store.base import R, Store, StoreUnavailable, by_size
from socialcrawl.store.migrations import DROPPED, Version
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import InputError, SocialcrawlError

_ORDER = [("ord", 1), ("_id", 1)]
_ROWS = 1000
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
        self._absent: dict[str, set[str]] = defaultdict(set)  # by table, the keys that this transaction did not find
        with self._reaching():
            hello = self._client.admin.command("hello")
            if "setName" not in hello and hello.get("msg") != "isdbgrid":
                raise InputError("--store: transactions need a replica set; start mongod with --replSet")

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
                self._absent.clear()

    def _find(
        self, table: Table[K, T], query: dict[str, Any], limit: int = 0, order: Any = None
    ) -> list[dict[str, Any]]:
        with self._reaching():
            return list(
                self._db[table.name].find(query, {"doc": 1, "ord": 1}, limit=limit, sort=order, session=self._session)
            )

    @staticmethod
    def _decoded(table: Table[K, T], rows: list[dict[str, Any]]) -> list[T]:
        return table.decode(f"[{','.join(_unpacked(row['doc']) for row in rows)}]")

    @staticmethod
    def _by_keys(keys: list[str]) -> dict[str, Any]:
        return {"host": {"$in": list(set(map(host_of, keys)))}, "_id": {"$in": keys}}

    @staticmethod
    def _by_group(index: str, group: Group) -> dict[str, Any]:
        return {index: str(group)} | ({"host": {"$in": [group, ""]}} if index == "queue" else {})

    def get_many(self, table: Table[K, T], keys: Collection[K]) -> list[T]:
        found: list[T] = []
        for batch in by_size(map(str, keys), _ROWS):
            rows = self._find(table, self._by_keys(batch))
            found += self._decoded(table, rows)
            if self._session:
                self._absent[table.name] |= set(batch) - {row["_id"] for row in rows}
        return found

    def put(self, table: Table[K, T], documents: Iterable[T]) -> None:
        """New documents are inserted: with upserts, a large sitemap's commit outlasts a transaction's lifetime."""
        absent = self._absent[table.name]
        for batch in batched(documents, _ROWS):
            inserts: list[InsertOne[dict[str, Any]]] = []
            replacements: list[ReplaceOne[dict[str, Any]]] = []
            for document in batch:
                key = str(table.key(document))
                name = {"host": host_of(key), "_id": key}
                groups = {
                    index: str(group) for index, find in table.groups.items() if (group := find(document)) is not None
                }
                row = name | groups | {"ord": table.order(document), "doc": _packed(_encode(document))}
                if key in absent:
                    absent.remove(key)
                    inserts.append(InsertOne(row))
                else:
                    replacements.append(ReplaceOne(name, row, upsert=True))
            with self._reaching():
                self._db[table.name].bulk_write([*inserts, *replacements], session=self._session)

    def delete(self, table: Table[K, T], keys: Collection[K]) -> None:
        for batch in by_size(map(str, keys), _ROWS):
            with self._reaching():
                self._db[table.name].delete_many(self._by_keys(batch), session=self._session)

    def first(self, table: Table[K, T], index: str, group: Group, limit: int, until: float | None = None) -> list[T]:
        query = self._by_group(index, group) | ({} if until is None else {"ord": {"$lte": until}})
        return self._decoded(table, self._find(table, query, limit, _ORDER))

    def among(self, table: Table[K, T], index: str, groups: Collection[Group]) -> list[T]:
        found = (self._find(table, {index: {"$in": batch}}) for batch in by_size(map(str, groups), _ROWS))
        return [document for rows in found for document in self._decoded(table, rows)]

    def count(self, table: Table[K, T], index: str, group: Group, limit: int) -> int:
        with self._reaching():
            return self._db[table.name].count_documents(self._by_group(index, group), self._session, limit=limit)

    def _scan(self, table: Table[K, T], index: str, group: Group, texts: list[str]) -> Iterator[T]:
        within = self._by_group(index, group) if index else {}
        if texts:
            found = {"$regex": "|".join(map(re.escape, texts)), "$options": "i"}
            within["$or"] = [{"doc": found}, {"doc": {"$type": "binData"}}]
        order, limit = _ORDER if index else _ORDER[1:], table.at_once or _ROWS
        rows = self._find(table, within, limit, order)
        while rows:
            yield from self._decoded(table, rows)
            last = rows[-1]
            same = within | {"_id": {"$gt": last["_id"]}} | ({"ord": last["ord"]} if index else {})
            rows = self._find(table, same, limit, order)
            if index and not rows:
                rows = self._find(table, within | {"ord": {"$gt": last["ord"]}}, limit, order)

    def close(self) -> None:
        self._client.close()


class _Conflict(Exception):
    """Another worker wrote the same document first, or the server gave the transaction up. It holds the code."""
