"""An account with its history, and who talks with whom."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from socialcrawl.catalog.sightings import PROFILE_FIELDS
from socialcrawl.catalog.versions import profile_versions
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.export.search import newest
from socialcrawl.export.selection import Selection, Selector
from socialcrawl.plugin.model import Account, Mention
from socialcrawl.reports.gaps import NamedGap
from socialcrawl.reports.history import account_history
from socialcrawl.schema.causes import CAUSES
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import ACCOUNTS, HeldAccount
from socialcrawl.util.differences import differences
from socialcrawl.views.talks import commonest_ties
from socialcrawl.web import access
from socialcrawl.web.cards import DeskAddresses, cards_of
from socialcrawl.web.digest import Rows
from socialcrawl.web.missing import missing_from
from socialcrawl.web.models import Role
from socialcrawl.web.pages.frame import show
from socialcrawl.web.pages.posts import sightings
from socialcrawl.web.served import ServedCollection

_POSTS = 10
_FIELDS = {
    "handle": _("Handle"),
    "name": _("Name"),
    "description": _("Description"),
    "location": _("Place"),
    "avatar": _("Picture"),
}


class Party(NamedTuple):
    handle: str
    url: str


def _party(opened: OpenCollection, addresses: DeskAddresses, key: AccountKey, handle: str = "") -> Party | None:
    """None if it is withdrawn. The catalog may have yet to hear of that."""
    known, withdrawals = addresses.account(key), opened.withdrawals
    handle = known.account.handle if known else handle or key.id.removeprefix("@")
    is_hidden = withdrawals.hides_mention(key.platform, Mention(handle, "" if key.id.startswith("@") else key.id))
    if is_hidden or (known and withdrawals.hides_account(key.platform, known.account)):
        return None
    return Party(handle, addresses.of_key(key))


def _changes(opened: OpenCollection, key: AccountKey) -> Iterator[tuple[float, list[tuple[Any, Any]]]]:
    profiles = profile_versions(opened.store, key)
    for before, after in itertools.pairwise(profiles):
        pairs = (
            (name, getattr(before.account, name), getattr(after.account, name)) for name in ("handle", *PROFILE_FIELDS)
        )
        yield after.seen, [(_FIELDS[name], list(differences(old, new))) for name, old, new in pairs if old != new]


@access.needs(Role.READER)
def account(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    if " " not in (id := request.GET.get("id", "")) or not id.isprintable():
        raise Http404
    key = AccountKey.read(id)
    with served.opened() as opened, served.catalog(opened) as database:
        if database is None or not (key.platform and key.id.strip()):
            raise Http404
        selection = Selection(accounts=[f"account {key}"], context=True, deleted=opened.views_deleted)
        count, posts = newest(Selector(opened, selection), database, _POSTS)
        held = opened.store.get(ACCOUNTS, key)
        if held is None and posts:  # a file may give no profile
            held = HeldAccount(key.platform, Account(key.id, posts[0].post.author or key.id))
        if not (held and opened.shows_account(held) and (posts or held.seed)):
            raise Http404
        addresses, talks = DeskAddresses(served, opened, database), []
        for heading, own, other in (
            (_("This account addresses"), "source", "target"),
            (_("It is addressed by"), "target", "source"),
        ):
            ties = commonest_ties(database, str(key), own, other) if served.are_ties_current else ()
            parties = ((_party(opened, addresses, each, handle), counts) for each, handle, counts in ties)
            talks.append((heading, [(party, counts) for party, counts in parties if party]))
        gaps = Rows(served.collection, "seed_gaps", NamedGap, [str(held.seed)])[0:10] if held.seed else []
        return show(
            request,
            "account.html",
            held=held,
            count=count,
            cards=cards_of(served, opened, database, posts),
            talks=talks,
            gaps=[(CAUSES[gap.cause].title, gap) for gap in gaps],
            changes=list(_changes(opened, key))[::-1],
            missing=[(served, missing_from(served))],
            **sightings(account_history(opened, database, key)),
        )


@access.needs(Role.READER)
def talks(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    pairs = []
    if ties := served.digest.ties if served.digest and served.are_ties_current else []:
        with served.opened() as opened, served.catalog(opened) as database:
            assert database is not None
            addresses = DeskAddresses(served, opened, database)
            for source, target, handle, count in ties:
                parties = [
                    _party(opened, addresses, AccountKey.read(key), name)
                    for key, name in ((source, ""), (target, handle))
                ]
                pairs += [(*parties, source.partition(" ")[0], count)] if all(parties) else []
    return show(
        request, "talks.html", pairs=pairs, missing=[(served, missing_from(served))] if served.is_harvested else []
    )
