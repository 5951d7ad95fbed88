"""The text of the pages that posts link to. It is read from the WARC once, and kept in the catalog."""

from socialcrawl.catalog.database import Database
from socialcrawl.catalog.extract import prose_of
from socialcrawl.catalog.filing import Filed, link_url
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.schema.entry import Location
from socialcrawl.schema.rendering import TEXT
from socialcrawl.warc.reader import read_added, read_payload

MAX_CHARACTERS = 50_000


def linked_texts(opened: OpenCollection, database: Database, filed: Filed) -> list[str]:
    found = {}
    for url in map(link_url, filed.held.post.links):
        if (fate := filed.filing.fates.get(url)) and fate.record:
            found[fate.url or url] = _text(opened, database, fate.url or url, fate.record)
    return [text for text in found.values() if text]


def _text(opened: OpenCollection, database: Database, url: str, record: Location) -> str:
    known = database.rows("SELECT text, file, offset FROM pages WHERE url = ?", url)
    if known and Location(*known[0][1:]) == record:
        return str(known[0][0])
    try:
        text = text_of(opened, record)[:MAX_CHARACTERS]
    except FileNotFoundError:  # another machine or another collection has it
        database.rows("INSERT OR REPLACE INTO unread_pages VALUES (?, ?)", url, record.file)
        return str(known[0][0]) if known else ""
    database.rows("INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?)", url, record.file, record.offset, text)
    database.rows("DELETE FROM unread_pages WHERE url = ?", url)
    return text


def text_of(opened: OpenCollection, record: Location) -> str:
    """As the browser showed it, if it was rendered."""
    warcs = opened.collection.warcs
    rendered = read_added(warcs.folder_of(record.file), record, TEXT).decode(errors="replace")
    return rendered or prose_of(opened.plugins, read_payload(warcs, opened.store, record).reply())[0]
