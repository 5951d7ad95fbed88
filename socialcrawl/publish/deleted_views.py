"""The earlier views that show a post which was since found deleted. They leave replay, as the post leaves exports."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from socialcrawl.catalog.appearances import list_older_files, showing
from socialcrawl.catalog.database import Database
from socialcrawl.catalog.feed import has_posts, reading
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.publish.merge_records import warc_folders
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import APPEARANCES, FILES, POSTS, VIEWS, View
from socialcrawl.util.batches import batched
from socialcrawl.util.files import replacing
from socialcrawl.warc import own_index
from socialcrawl.warc.cdx import IndexLine
from socialcrawl.warc.names import series_of_file

_FILE = "deleted.json"  # in withheld/


class DeletedViews(msgspec.Struct):
    format: int = 1
    posts: str = ""  # a digest of the posts' keys; empty if there are none
    digests: set[str] = set()  # of the views
    withdrawn: set[str] = set()  # those of them that an order withholds too
    is_sifted: bool = True

    @property
    def under_no_order(self) -> set[str]:
        return self.digests - self.withdrawn

    @classmethod
    def read(cls, collection: Collection) -> "DeletedViews":
        with suppress(FileNotFoundError):
            try:
                return msgspec.json.decode((collection.withheld / _FILE).read_bytes(), type=cls)
            except ValueError:  # they are found anew
                return cls(posts="unknown", is_sifted=False)
        return cls()

    def save(self, collection: Collection) -> None:
        if self != self.read(collection):
            with replacing(collection.withheld / _FILE) as out:
                out.write(msgspec.json.encode(self, order="deterministic"))


def deleted_views(opened: OpenCollection) -> DeletedViews:
    """As they were last found, if no post has been deleted or has come back since."""
    known = DeletedViews.read(opened.collection)
    files = [file.name for file in opened.store.scan(FILES) if series_of_file(file.name) == "views"]
    if not (files and has_posts(opened)):
        return known
    with reading(opened) as database:
        if not database.is_caught_up or (opened.plugins.settings.warc.views and database.has_stale_views()):
            return known  # no view is to go before the one is written that takes its place
        keys = [] if opened.views_deleted else sorted(_deleted_keys(database))
    posts = hashlib.sha256("\n".join(keys).encode()).hexdigest() if keys else ""
    if posts == known.posts:
        return known
    if keys:
        list_older_files(opened, warc_folders(opened.collection))
    held = (post for batch in batched(map(PostKey.read, keys), 1000) for post in opened.store.get_many(POSTS, batch))
    names = [name for post in held for name in post.names]
    documents = opened.store.among(APPEARANCES, "file", files) if names else ()
    digests = set(showing(documents, names, (), (), lambda _: False)[0])
    if opened.plugins.settings.warc.views:  # one that is up to date has at most a note that the post was deleted
        digests -= {view.original.key for view in current_views(opened, digests) if view.original}
    return DeletedViews(posts=posts, digests=digests, is_sifted=False)


def _deleted_keys(database: Database) -> Iterator[str]:
    from socialcrawl.catalog.documents import DELETED  # it brings tantivy
    from socialcrawl.search.index import Condition

    for ids in database.index.every(Condition(labels=[[DELETED]])):
        yield from (key for (key,) in database.among("SELECT key FROM posts WHERE id IN {}", ids))


def newest_views(lines: Iterable[IndexLine]) -> dict[str, IndexLine]:
    """By index key."""
    views = (line for line in lines if series_of_file(line.filename) == "views")
    return {line.key: line for line in sorted(views, key=lambda line: line.time)}


def current_views(opened: OpenCollection, digests: set[str]) -> Iterator[View]:
    """Those with these digests that are kept up to date. One is not once its URL leads to another, as after an edit."""
    paths = own_index.all_files(opened.collection)
    lines = map(own_index.parse, (line for path in paths for line in own_index.lines_with(path, digests)))
    newest = newest_views(line for line in lines if not line.is_revisit)
    same_urls = map(own_index.parse, own_index.starting(paths, (f"{key} " for key in newest)))
    onward = (line for line in same_urls if line.is_revisit and line.digest != newest[line.key].digest)
    left = newest_views(line for line in onward if line.time >= newest[line.key].time)
    urls = (line.url.lower() for key, line in newest.items() if key not in left)
    views = (view for batch in batched(urls, 1000) for view in opened.store.get_many(VIEWS, batch))
    return (view for view in views if view.original and view.original.key in digests)
