"""twarc's JSON Lines: the API's own pages, cut down to the selected posts."""

from contextlib import suppress
from itertools import groupby
from typing import IO

import msgspec

from socialcrawl.export.selection import Selector
from socialcrawl.plugin.platform import MALFORMED
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import POSTS
from socialcrawl.warc.reader import read_payload


def write_twarc(selector: Selector, out: IO[bytes]) -> None:
    opened = selector.opened
    for (name, record), group in groupby(selector.posts(), lambda held: (held.platform, held.record)):
        posts = [held.post for held in group]
        referenced = {
            PostKey(name, id) for post in posts for id in (post.reply_to, post.quote_of, post.repost_of) if id
        }
        along = {
            held.post.id for held in opened.store.get_many(POSTS, referenced) if opened.shows(held) and not held.deleted
        }
        platform = opened.plugins.platforms.get(name)
        pages, cause = [], "of platforms that twarc does not read"
        if platform and platform.has_twarc_form:
            reply = read_payload(opened.collection.archive, opened.store, record).reply()
            cause = "in malformed replies"
            with suppress(*MALFORMED):
                pages = list(platform.twarc_pages(reply, {post.id for post in posts}, along))
        if not pages:
            selector.counts["posts"] -= len(posts)
            selector.counts[cause] += len(posts)
        out.writelines(msgspec.json.encode(page) + b"\n" for page in pages)
