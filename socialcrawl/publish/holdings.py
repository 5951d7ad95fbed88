"""All that a collection holds of some subjects. It changes nothing."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from msgspec.structs import asdict

from socialcrawl.catalog.gate import Gate, Withdrawn, posts_of
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.orders import Event
from socialcrawl.collection.subjects import PageKey, PrefixKey, Subject, subject_name
from socialcrawl.collection.withdrawal import Withdrawal
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.export.selection import Selection, Selector
from socialcrawl.publish.belongings import Belongings
from socialcrawl.publish.binding import supposed
from socialcrawl.publish.sifting import judge
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import ACCOUNTS, HARVESTS, HeldAccount, HeldPost
from socialcrawl.util import times
from socialcrawl.util.errors import InputError
from socialcrawl.warc import own_index
from socialcrawl.warc.cdx import IndexLine

_WITH_PAGES = ("wacz", "cdx", "bag", "heritrix", "heritrix-seeds", "hosts")
_WITH_ACCOUNTS = ("accounts", "graphml", "seeds", "bag")


def event_of(order: Withdrawal) -> Event:
    fields = {name: value for name, value in asdict(order).items() if (value or name == "reason") and name != "ends"}
    return {"event": "withdraw", **fields, "subject": subject_name(order.subject)}


@dataclass
class Holdings:
    orders: Withdrawals  # as if there were no others, with the posts, accounts and URLs that they take
    posts: list[HeldPost]  # with the reposts that carry their text
    accounts: list[HeldAccount]
    captures: list[IndexLine]  # by WARC and offset. Replies and views hold others too
    shared: list[IndexLine]  # revisits of these that are someone else's
    unread: set[str]  # WARCs that are not at hand, and may name more

    def __bool__(self) -> bool:
        return bool(self.posts or self.accounts or self.captures)


def holdings_of(opened: OpenCollection, given: list[Withdrawal], for_good: bool = False) -> Holdings:
    """What goes `for_good` takes no file in which another withdrawn post or page has a share: that may be restored."""
    events = supposed(opened, list(map(event_of, given)))
    alone = Withdrawals(None, supposing=events)
    beside_others = Withdrawals(None if for_good else opened.collection, supposing=events)
    with closing(Belongings(opened, beside_others)) as belongings:
        alone.set_urls(
            {each: sorted({*beside_others.urls_of(each), *belongings.of(each, True)}) for each in alone.standing}
        )
        posts = belongings.posts_with(list(alone.standing), alone)
    gate = Gate(opened, Withdrawn(opened, alone))
    by_file = judge(gate, own_index.all_files(opened.collection), {})
    lines = map(own_index.parse, {line for found in by_file.values() for line in found})
    captures = sorted(lines, key=lambda line: (line.filename, int(line.offset)))
    accounts = opened.store.get_many(ACCOUNTS, [key for key in alone.standing if isinstance(key, AccountKey)])
    own = [line for line in captures if gate.is_withdrawn(line) and not gate.is_only_suspected(line)]
    return Holdings(alone, posts, accounts, own, list(filter(gate.is_bereft, captures)), belongings.unread)


def earlier_exports(opened: OpenCollection, subjects: list[Subject]) -> Iterator[str]:
    """Those that may hold any of them. What a query matched then cannot be told now, so only its other filters count."""
    exports = list(opened.collection.events("export"))
    posts = [held for subject in subjects for held in posts_of(opened, subject)] if exports else []
    formats = [*_WITH_PAGES] if any(isinstance(subject, PageKey | PrefixKey) for subject in subjects) else []
    if opened.store.get_many(ACCOUNTS, [key for key in subjects if isinstance(key, AccountKey)]):
        formats += _WITH_ACCOUNTS
    started = {harvest.id: times.iso(harvest.started) for harvest in opened.store.scan(HARVESTS)}
    for event in exports:
        earlier = [post for post in posts if started[post.harvest][:16] <= event["time"]]
        filters = event["filters"]
        since, until = (times.seconds(filters[name]) if name in filters else None for name in ("since", "until"))
        kept = {name: filters[name] for name in ("seeds", "platforms", "harvests", "where") if name in filters}
        try:
            held = earlier and Selector(opened, Selection(**kept, since=since, until=until)).has_any(earlier)
        except InputError:  # its filter names a column that is no longer kept
            held = True
        if held or event["format"] in formats:
            yield f"{event['output']} ({event['format']}, {event['time']})"
