"""Reads a WARC of Social Feed Manager by itself, or all those of a folder with its records."""

import re
from collections.abc import Iterator
from typing import IO

from socialcrawl.plugin import Erased, Folder, FolderImporter, Found, Page, Unread, read_json

from .. import origin
from ..flickr import replies as flickr
from ..tumblr import replies as tumblr
from ..x.addresses import NAME as X
from ..x.files import entries
from .records import Records
from .replies import HOSTS, SeedFinder, found_in

_COLLECTION = "records/collection.json"
_OWN = re.compile(
    rf"(?im)^WARC-Target-URI: <?https?://(?:{'|'.join(map(re.escape, HOSTS))})[:/]|^software: warcprox".encode()
)


def _no_seed(path: str, asked: dict[str, str]) -> None:
    return None


class SocialFeedManager(FolderImporter):
    name = "sfm"
    platform = X

    def recognises(self, name: str, start: bytes) -> bool:
        return start.startswith(b"WARC/") and bool(_OWN.search(start)) and b"software: socialcrawl/" not in start[:2000]

    def stands_for_folder(self, name: str, start: bytes) -> bool:
        return False

    def recognises_folder(self, folder: Folder) -> bool:
        return folder.size(_COLLECTION) is not None

    def entries(self, file: IO[bytes]) -> Iterator[Found]:
        return found_in(file, "", _no_seed)

    def folder_entries(self, folder: Folder, also: frozenset[str]) -> Iterator[Found]:
        warcs = [path for path in folder.find("**/*.warc*") if re.search(r"\.warc(\.gz)?(\.open)?$", path)]
        records = Records(folder)
        for path in warcs:
            yield from _found_at(folder, path, records.seed_of)
        yield from records.found(warcs)

    def read(self, entry: bytes) -> Page:
        value = read_json(entry)
        if "post_url" in value:
            page = Page([tumblr.read_post(value)], accounts=[tumblr.read_account(tumblr.blog_of(value), whole=False)])
        elif "owner" in value:
            page = Page([flickr.read_photo(value)], accounts=[flickr.owner_of(value)])
            page.posts[0].public = bool(int((value.get("visibility") or {}).get("ispublic", 1)))
        else:
            return entries.read(value)
        page.posts[0].collected_at = origin.collected_at(value)
        return page

    def erase(self, entry: bytes, erased: Erased) -> bytes:
        """An entry of Tumblr or Flickr holds one post, and goes whole."""
        return entry if read_json(entry).keys() & {"post_url", "owner"} else entries.without(entry, erased)


def _found_at(folder: Folder, path: str, seed_of: SeedFinder) -> Iterator[Found]:
    try:
        with folder.open(path) as file:
            yield from found_in(file, path, seed_of)
    except ValueError as error:
        yield Unread(str(error), part=path)
