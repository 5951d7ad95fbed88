"""A post in its conversation, with its history and how to cite it."""

from itertools import groupby, islice
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse

from socialcrawl.catalog.database import Database
from socialcrawl.catalog.versions import as_of, post_versions, wording
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.export.selection import posts_by_number
from socialcrawl.reports.history import Observation, post_history
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import HeldPost
from socialcrawl.store.lookup import post_by_name
from socialcrawl.views.conversations import Conversations
from socialcrawl.views.evidence import editions
from socialcrawl.web import access
from socialcrawl.web.cards import cards_of
from socialcrawl.web.missing import missing_from
from socialcrawl.web.models import Role
from socialcrawl.web.pages.frame import show
from socialcrawl.web.served import ServedCollection, served_set

_ABOVE, _REPLIES, _LAST_PAGE = 10, 30, 1000
_INDENTS = 4
_SIGHTINGS = 50


def shown_post(opened: OpenCollection, id: str) -> HeldPost:
    held = post_by_name(opened.store, PostKey.read(id)) if " " in id else None
    if not (held and opened.views(held)):
        raise Http404
    return held


def sightings(observations: list[Observation]) -> dict[str, Any]:
    """The latest first. Those in a row that show the same are one."""
    same = groupby(
        observations, lambda seen: (seen.state, seen.source == "import", seen.version, seen.counts, seen.votes)
    )
    groups = [list(group) for _, group in same]
    return {
        "sightings": [(group[0], group[-1], len(group)) for group in groups[: -_SIGHTINGS - 1 : -1]],
        "has_more_sightings": len(groups) > _SIGHTINGS,
    }


def _conversation(
    served: ServedCollection, opened: OpenCollection, database: Database, held: HeldPost, page: int
) -> dict[str, Any]:
    key, talk = str(held.key), Conversations(database)
    id, parent = next(iter(database.rows("SELECT id, above FROM posts WHERE key = ?", key)), (0, None))
    above = list(islice(talk.ancestors(key, parent), _ABOVE + 1))
    below = list(islice(talk.replies(id, key), (page - 1) * _REPLIES, page * _REPLIES + 1))
    ids = [member.id for member in (*above[:_ABOVE], *(reply.member for reply in below[:_REPLIES]))]
    posts = [held, *posts_by_number(opened.store, database, ids)]
    cards = {str(post.key): card for post, card in zip(posts, cards_of(served, opened, database, posts), strict=True)}
    chain = [card for member in above[:_ABOVE] if (card := cards.get(member.key))]
    first = (chain[-1] if chain else cards[key]).held
    return {
        "card": cards[key],
        "above": chain[::-1],
        "is_cut_above": len(above) > _ABOVE,
        "lacks_start": len(above) <= _ABOVE and bool(first and first.post.reply_to),
        "is_orphan": bool(chain and held.post.reply_to)
        and not post_by_name(opened.store, PostKey(held.platform, held.post.reply_to)),
        "below": [
            (cards[reply.member.key], min(reply.depth, _INDENTS))
            for reply in below[:_REPLIES]
            if reply.member.key in cards
        ],
        "held_replies": database.value("SELECT count(*) FROM posts WHERE above = ? AND shown", key),
        "counted_replies": held.counts[2] if held.counts else held.post.reply_count,
        "earlier_page": page - 1,
        "later_page": page + 1 if len(below) > _REPLIES and page < _LAST_PAGE else 0,
    }


@access.needs(Role.READER)
def post(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    page = int(text) if (text := request.GET.get("page", "")).isdecimal() and len(text) < 4 else 1
    with served.opened() as opened, served.catalog(opened) as database:
        held = shown_post(opened, request.GET.get("id", ""))
        assert database is not None
        versions = editions(held, post_versions(opened.store, held))
        own = next(each for each in versions if each.version.number == held.version)
        name = request.GET.get("version", own.name)
        if not (cited := next((each for each in versions if each.name == name), None)):
            raise Http404
        return show(
            request,
            "post.html",
            held=held,
            versions=[
                (each, wording(each.version.post), served.url("post", id=held.key, version=each.name))
                for each in versions
            ],
            is_warned=any(each.version.post.warning for each in versions),
            cited=cited,
            cited_card=None if cited is own else cards_of(served, opened, database, [as_of(held, cited.version)])[0],
            address=served_set().config.url + served.url("post", id=held.key, version=cited.name),
            missing=[(served, missing_from(served))],
            **_conversation(served, opened, database, held, max(page, 1)),
            **sightings(post_history(opened, database, held)),
        )
