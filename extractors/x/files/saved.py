"""Sorts the lines that a client saved from X: posts, a stream's notices, and what tells of the collector."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from socialcrawl.plugin import Entry, Found, LeftOut, Unread, pruned, read_json

from ..replies import Json

# X says on each post and user what the caller has to do with it.
_OF_THE_COLLECTOR = (
    *("following", "followed_by", "follow_request_sent", "notifications", "muting", "blocking", "blocked_by"),
    *("favorited", "retweeted", "current_user_retweet"),
)
_ONLY_FOR_THE_CALLER = ("connection_status", "non_public_metrics", "organic_metrics", "promoted_metrics")
_OWN_LISTS = ("/liked_tweets", "/bookmarks", "/reverse_chronological")
_TELLS = re.compile(rf'"(?:{"|".join(_OF_THE_COLLECTOR)})"\s*:\s*[t{{\[]'.encode())
_WORDS = [word.strip("/").encode() for word in (*_ONLY_FOR_THE_CALLER, *_OWN_LISTS)]
_NOTICE = re.compile(rb'\{\s*"(limit|scrub_geo|disconnect|warning|status_withheld|user_withheld)"\s*:')
_NOTICES = {"scrub_geo": "notices that an author has since removed the places of their posts"}


def without_the_collector(data: bytes) -> bytes:
    """As it stands, unless it says that they follow or like something."""

    def change(value: Json) -> Json:
        if isinstance(noted := value.get("__twarc"), dict) and any(
            part in str(noted.get("url")) for part in _OWN_LISTS
        ):
            value = value | {"__twarc": noted | {"url": "https://api.twitter.com/2/"}}
        return {key: item for key, item in value.items() if key not in _OF_THE_COLLECTOR + _ONLY_FOR_THE_CALLER}

    tells = any(word in data for word in _WORDS) or (not data.startswith(b'{"data"') and _TELLS.search(data))
    with suppress(ValueError):  # it is not archived, and `read` gives the cause
        return pruned(data, change) if tells else data
    return data


def sorted_out(entries: Iterable[Entry]) -> Iterator[Found]:
    """A limit notice counts all that its connection has withheld so far."""
    withheld = latest = 0
    for entry in entries:
        if not (notice := _NOTICE.match(entry.data)):
            entry.data = without_the_collector(entry.data)
            yield entry
            continue
        try:
            count = int(read_json(entry.data).get("limit", {}).get("track", latest))
        except (ValueError, TypeError, AttributeError) as error:
            yield Unread(str(error), entry.line, entry.part)
            continue
        # They come a little out of order, so only a far lower count is a new connection.
        withheld, latest = (withheld + latest, count) if count < latest / 2 else (withheld, max(latest, count))
        yield LeftOut(_NOTICES.get(notice[1].decode(), "other notices of a stream"))
    if withheld + latest:
        yield Unread(f"its stream withheld about {withheld + latest:,} posts, by X's limit notices", minor=True)
