"""Posts as flat rows."""

from collections.abc import Iterator
from typing import Any

from socialcrawl.reading import Holdings
from socialcrawl.store.tables import POSTS


def post_rows(holdings: Holdings) -> Iterator[dict[str, Any]]:
    for held in holdings.store.scan(POSTS):
        if held.accepted and not held.context:
            post = held.post
            yield {
                "platform": held.platform,
                "id": post.id,
                "url": post.url,
                "author": post.author,
                "author_id": post.author_id,
                "created_at": post.created_at,
                "text": post.text,
                "lang": post.lang,
                "links": [link.url for link in post.links],
                "short_links": [link.short for link in post.links if link.short],
                "mentions": [mention.handle or mention.id for mention in post.mentions],
                "hashtags": post.tags,
                "media": [media.url for media in post.media],
                "reply_to": post.reply_to,
                "quote_of": post.quote_of,
                "repost_of": post.repost_of,
                "seed": held.seed,
                "harvest": held.harvest,
                "warc_file": held.record.file,
                "warc_offset": held.record.offset,
            }
