"""Polls, warnings, edits, licences, counts and whole profiles, as each platform gives them."""

import asyncio
import json
import re

import pytest
from aiohttp.test_utils import make_mocked_request
from socialcrawl_extractors.bluesky import jetstream
from socialcrawl_extractors.mastodon import streams
from socialcrawl_extractors.x import sandbox as x
from yarl import URL

from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin import Media, Poll, PostLink, Query, Reply, iso
from socialcrawl.sandbox import DAY

LINK, PICTURE, FILM = "https://avis.example/a", "https://media.example/a.jpg", "https://media.example/a.mp4"
WHOLE = ("name", "description", "location", "avatar")
NO_COUNTS = dict.fromkeys(("like_count", "repost_count", "quote_count", "reply_count"))
COUNTS = {"like_count": 4, "repost_count": 3, "quote_count": 0, "reply_count": 1}


def parse(platform, kind, body, url="https://social.example/"):
    reply = Reply(url, 200, {"content-type": "application/json"}, json.dumps(body).encode())
    return Plugins({}).platforms[platform].parse(Query(kind, ("1",)), reply)


def fields(found, names):
    return {name: getattr(found, name) for name in names}


# Made-up replies, with the least that each platform sends.
X_USER = {"id": "7", "username": "anna", "name": "Anna"}
X_POLL = {
    "id": "5",
    "end_datetime": "2026-01-02T10:00:00.000Z",
    "options": [{"position": 2, "label": "Nej", "votes": 0}, {"position": 1, "label": "Ja", "votes": 6}],
}
X_VIDEO = {"media_key": "7_1", "alt_text": "En kat", "variants": [{"content_type": "video/mp4", "url": FILM}]}
X_METRICS = {"like_count": 4, "quote_count": 0, "reply_count": 1}
X_LINK = {"url": "https://t.co/a", "expanded_url": LINK}
FIRST, SECOND = (str(ms - 1288834974657 << 22) for ms in (1767261600_000, 1767261660_999))  # 10:00:00 and 10:01:00
PROFILE = {"did": "did:plc:anna", "handle": "anna.dk"}
RECORD = {"text": "Hej", "createdAt": "2026-01-01T10:00:00.000Z"}
ACCOUNT = {"id": "7", "username": "anna", "acct": "anna", "url": "https://social.example/@anna"}
FILLED = {"display_name": "Anna", "note": "<p>Hej</p>", "avatar": PICTURE, "fields": []}
STATUS = {
    "id": "1",
    "uri": "https://social.example/users/anna/statuses/1",
    "created_at": "2026-01-01T10:00:00.000Z",
    "visibility": "public",
    "account": ACCOUNT,
    "content": "<p>Hej</p>",
}
BLOG = {"name": "anna", "uuid": "t:a", "title": "", "description": ""}
ENTRY = {"id": 1, "blog": BLOG, "post_url": "https://anna.tumblr.com/post/1", "timestamp": 1767261600}
PHOTO = {"id": "1", "owner": "7@N07", "server": "1", "secret": "a"}


def on_x(**more):
    includes = {"users": [X_USER], "polls": [X_POLL, {"id": "6"}], "media": [X_VIDEO]}
    return parse("x", "search", {"data": [{"id": SECOND, "text": "Hej", **more}], "includes": includes})


def on_bluesky(**more):
    uri = "at://did:plc:anna/app.bsky.feed.post/3k"
    view = {"uri": uri, "author": PROFILE, "record": RECORD, "indexedAt": RECORD["createdAt"]}
    return parse("bluesky", "search", {"posts": [view | more]})


def on_mastodon(**more):
    return parse("mastodon", "local", [STATUS | more])


def on_tumblr(**more):
    return parse("tumblr", "hashtag", {"response": [ENTRY | more]})


def on_flickr(**more):
    return parse("flickr", "search", {"stat": "ok", "photos": {"photo": [PHOTO | more]}})


def mastodon_poll(*votes, **more):
    options = [{"title": title, "votes_count": count} for title, count in zip(("Ja", "Nej"), votes, strict=True)]
    return {"poll": {"options": options, **more}}


def self_labels(*values):
    return RECORD | {"labels": {"$type": "com.atproto.label.defs#selfLabels", "values": [{"val": v} for v in values]}}


POSTS = {
    "x: counts": (on_x, {"public_metrics": X_METRICS | {"retweet_count": 3}}, COUNTS),
    "x: counts of 2026": (on_x, {"public_metrics": X_METRICS | {"repost_count": 3}}, COUNTS),
    "x: a repost": (
        on_x,
        {
            "public_metrics": X_METRICS | {"retweet_count": 3},
            "attachments": {"poll_ids": ["5"]},
            "referenced_tweets": [{"type": "retweeted", "id": FIRST}],
        },
        NO_COUNTS | {"poll": None},
    ),
    "x: a poll": (
        on_x,
        {"attachments": {"poll_ids": ["5"]}},
        {"poll": Poll(("Ja", "Nej"), (6, 0), "2026-01-02T10:00:00Z")},
    ),
    "x: a poll that is broken or not expanded": (on_x, {"attachments": {"poll_ids": ["6", "8"]}}, {"poll": None}),
    "x: flags": (
        on_x,
        {"possibly_sensitive": True, "withheld": {"copyright": False, "country_codes": ["DE", "FR"]}},
        {"sensitive": True, "withheld_in": ["DE", "FR"]},
    ),
    "x: an edit": (
        on_x,
        {"created_at": "2026-01-01T10:01:00.000Z", "edit_history_tweet_ids": [FIRST, SECOND]},
        {"id": SECOND, "edit_of": FIRST, "created_at": "2026-01-01T10:00:00Z", "edited_at": "2026-01-01T10:01:00Z"},
    ),
    "x: an edit without a date": (
        on_x,
        {"edit_history_post_ids": [FIRST, SECOND]},
        {"created_at": "2026-01-01T10:00:00Z", "edited_at": "2026-01-01T10:01:00Z"},
    ),
    "x: a first version": (on_x, {"edit_history_tweet_ids": [SECOND, "9" * 19]}, {"edit_of": "", "edited_at": ""}),
    "x: a video": (on_x, {"attachments": {"media_keys": ["7_1"]}}, {"media": [Media(FILM, "video", "En kat")]}),
    "x: a card of a long post": (
        on_x,
        {"note_tweet": {"entities": {"urls": [X_LINK]}}, "entities": {"urls": [X_LINK | {"title": "Nyt"}]}},
        {"links": [PostLink(LINK, "https://t.co/a", title="Nyt")]},
    ),
    "bluesky: counts": (on_bluesky, {"likeCount": 4, "repostCount": 3, "quoteCount": 0, "replyCount": 1}, COUNTS),
    "bluesky: a self-label": (on_bluesky, {"record": self_labels("nudity")}, {"sensitive": True}),
    "bluesky: a moderator's label": (on_bluesky, {"labels": [{"val": "graphic-media"}]}, {"sensitive": True}),
    "bluesky: a negated label": (on_bluesky, {"labels": [{"val": "porn", "neg": True}]}, {"sensitive": False}),
    "bluesky: another label": (on_bluesky, {"labels": [{"val": "rude"}]}, {"sensitive": False}),
    "bluesky: broken labels": (on_bluesky, {"record": RECORD | {"labels": ["porn"]}}, {"sensitive": False}),
    "bluesky: a card": (
        on_bluesky,
        {
            "embed": {
                "$type": "app.bsky.embed.external#view",
                "external": {"uri": LINK, "title": "Nyt", "thumb": PICTURE},
            }
        },
        {"links": [PostLink(LINK, title="Nyt")], "media": [Media(PICTURE)]},
    ),
    "mastodon: counts": (
        on_mastodon,
        {"favourites_count": 4, "reblogs_count": 3, "quotes_count": 0, "replies_count": 1},
        COUNTS,
    ),
    "mastodon: hidden counts": (on_mastodon, {"favourites_count": -1, "reblogs_count": None}, NO_COUNTS),
    "mastodon: a boost": (on_mastodon, {"favourites_count": 4, "replies_count": 0, "reblog": STATUS}, NO_COUNTS),
    "mastodon: a warning": (
        on_mastodon,
        {"spoiler_text": "Politik", "sensitive": True},
        {"text": "Hej", "warning": "Politik", "sensitive": True},
    ),
    "mastodon: an edit": (
        on_mastodon,
        {"edited_at": "2026-01-01T12:30:00.123+01:00"},
        {"created_at": "2026-01-01T10:00:00Z", "edited_at": "2026-01-01T11:30:00Z"},
    ),
    "mastodon: a poll": (
        on_mastodon,
        mastodon_poll(6, 0, expires_at="2026-01-02T10:00:00.302Z"),
        {"poll": Poll(("Ja", "Nej"), (6, 0), "2026-01-02T10:00:00Z")},
    ),
    "mastodon: hidden votes": (on_mastodon, mastodon_poll(None, None, expires_at=None), {"poll": Poll(("Ja", "Nej"))}),
    "mastodon: tags in any order": (
        on_mastodon,
        {"content": "#Vejr og #havnen", "tags": [{"name": name} for name in ("z", "havnen", "a", "vejr")]},
        {"tags": ["vejr", "havnen", "a", "z"]},
    ),
    "mastodon: a card": (
        on_mastodon,
        {"content": f'<a href="{LINK}">a</a>', "card": {"url": LINK, "title": "Nyt", "image": PICTURE}},
        {"links": [PostLink(LINK, title="Nyt")], "media": [Media(PICTURE)]},
    ),
    "tumblr: notes are not likes": (on_tumblr, {"note_count": 7}, NO_COUNTS),
    "tumblr: a label": (on_tumblr, {"community_labels": {"has_community_label": True}}, {"sensitive": True}),
    "tumblr: a poll": (
        on_tumblr,
        {
            "content": [
                {
                    "type": "poll",
                    "question": "Kaffe?",
                    "answers": [{"answer_text": "Ja"}, {"answer_text": "Nej"}],
                    "timestamp": 1767261600,
                    "settings": {"expire_after": DAY},
                }
            ]
        },
        {"text": "Kaffe?", "poll": Poll(("Ja", "Nej"), (), "2026-01-02T10:00:00Z")},
    ),
    "tumblr: a card": (
        on_tumblr,
        {
            "content": [
                {"type": "text", "text": "Se", "formatting": [{"type": "link", "url": LINK}]},
                {"type": "link", "url": LINK, "title": "Nyt"},
            ]
        },
        {"text": "Se", "links": [PostLink(LINK, title="Nyt")]},
    ),
    "tumblr: a legacy link": (
        on_tumblr,
        {"type": "link", "url": LINK, "title": "Nyt", "description": "Se"},
        {"text": "Se", "links": [PostLink(LINK, title="Nyt")]},
    ),
    "flickr: licence 0": (on_flickr, {"license": 0}, {"licence": "All Rights Reserved"}),
    "flickr: licence 4": (on_flickr, {"license": "4"}, {"licence": "CC BY 2.0"}),
    "flickr: licence 14": (on_flickr, {"license": "14"}, {"licence": "CC BY-NC 4.0"}),
    "flickr: a new licence": (on_flickr, {"license": "99"}, {"licence": "Flickr licence 99"}),
    "flickr: safe": (on_flickr, {"safety_level": "0"}, {"sensitive": False}),
    "flickr: moderate": (on_flickr, {"safety_level": "1"}, {"sensitive": True}),
    "flickr: counts": (on_flickr, {"count_faves": "4", "count_comments": "0"}, {"like_count": 4, "reply_count": 0}),
    "flickr: getInfo's count": (on_flickr, {"comments": {"_content": 0}}, {"like_count": None, "reply_count": 0}),
}


@pytest.mark.parametrize(("read", "given", "expected"), POSTS.values(), ids=POSTS)
def test_a_posts_details(read, given, expected):
    page = read(**given)
    assert not page.problems and fields(page.posts[0], expected) == expected


@pytest.mark.parametrize("read", [on_x, on_bluesky, on_mastodon, on_tumblr, on_flickr])
def test_what_a_reply_does_not_give_is_unknown(read):
    page = read()
    expected = NO_COUNTS | {"edited_at": "", "warning": "", "sensitive": False, "poll": None, "licence": ""}
    assert fields(page.posts[0], expected) == expected
    assert [(a.follower_count, a.following_count, a.sent) for a in page.accounts] == [(None, None, ())]


def test_a_broken_poll_or_edit_time_does_not_cost_the_status():
    page = on_mastodon(poll={"options": 3}, edited_at="soon")
    assert [post.text for post in page.posts] == ["Hej"] and len(page.problems) == 2


def test_an_edit_stands_at_its_own_time_in_the_archive_search():
    edit = {"id": SECOND, "created_at": "2026-01-01T10:01:00.000Z", "edit_history_tweet_ids": [FIRST, SECOND]}
    assert parse("x", "archive", {"data": [edit]}).posts[0].position == 1767261660


SIZES = [{"width": 64, "url": LINK}, {"width": 512, "url": PICTURE}]
X_WHOLE = {"description": "", "profile_image_url": PICTURE, "withheld": {"country_codes": ["TR"], "scope": "user"}}
FOLLOWS = {"follower_count": 9, "following_count": 0}
PERSON = {"nsid": "7@N07", "iconserver": "0"} | {
    key: {"_content": ""} for key in ("username", "description", "location")
}
ACCOUNTS = {
    "x": (
        "account",
        {"data": [X_USER | X_WHOLE | {"public_metrics": {"followers_count": 9, "following_count": 0}}]},
        FOLLOWS | {"sent": WHOLE, "withheld_in": ["TR"]},
    ),
    "bluesky": (
        "account",
        PROFILE | {"followersCount": 9, "followsCount": 0},
        FOLLOWS | {"sent": ("name", "description", "avatar")},
    ),
    "bluesky: a follower": ("followers", {"followers": [PROFILE]}, {"sent": ("name", "description", "avatar")}),
    "mastodon": ("account", ACCOUNT | FILLED | {"followers_count": 9, "following_count": 0}, FOLLOWS | {"sent": WHOLE}),
    "mastodon: no avatar": (
        "account",
        ACCOUNT | FILLED | {"avatar": "https://social.example/avatars/original/missing.png"},
        {"avatar": "", "sent": WHOLE},
    ),
    "mastodon: suspended": ("followers", [ACCOUNT | FILLED | {"suspended": True}], {"avatar": "", "sent": ()}),
    "mastodon: relayed": ("followers", [ACCOUNT | FILLED | {"url": "https://other.example/@anna"}], {"sent": ()}),
    "tumblr": (
        "account",
        {"response": {"blog": BLOG | {"avatar": SIZES}}},
        {"avatar": PICTURE, "sent": ("name", "description", "avatar")},
    ),
    "tumblr: a timeline": (
        "timeline",
        {"response": {"blog": BLOG, "posts": [ENTRY]}},
        {"sent": ("name", "description")},
    ),
    "tumblr: a small avatar": (
        "hashtag",
        {"response": [ENTRY | {"blog": BLOG | {"avatar": SIZES[:1]}}]},
        {"avatar": ""},
    ),
    "flickr": ("account", {"stat": "ok", "person": PERSON}, {"sent": WHOLE}),
    "flickr: an owner": ("post", {"stat": "ok", "photo": PHOTO | {"owner": PERSON}}, {"sent": ()}),
}


@pytest.mark.parametrize("case", ACCOUNTS)
def test_an_accounts_details(case):
    kind, body, expected = ACCOUNTS[case]
    [account] = parse(case.partition(":")[0], kind, body).accounts
    assert fields(account, expected) == expected


def test_a_mastodon_stream_gives_an_edit_as_the_api_does():
    more = mastodon_poll(1, 2) | {"spoiler_text": "Politik", "sensitive": True, "edited_at": "2026-01-01T11:00:00.5Z"}
    event = json.dumps({"event": "status.update", "payload": json.dumps(STATUS | more)}).encode()
    assert streams.read_message("https://s.example/?server=social.example", event).posts == on_mastodon(**more).posts


@pytest.mark.parametrize(
    ("kind", "in_record", "in_view"),
    [
        ("external", *[{"external": {"uri": LINK, "title": "Nyt"}}] * 2),
        (
            "video",
            {"video": {"ref": {"$link": "baf"}}, "alt": "En kat"},
            {"playlist": FILM, "thumbnail": f"{FILM}.jpg", "alt": "En kat"},
        ),
    ],
)
def test_jetstream_gives_a_record_as_the_api_does(kind, in_record, in_view):
    record = self_labels("sexual") | {"tags": ["havnen"], "embed": in_record | {"$type": f"app.bsky.embed.{kind}"}}
    commit = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": "3k", "record": record}
    [live] = jetstream.read_message(json.dumps({"did": PROFILE["did"], "time_us": 1, "commit": commit}).encode()).posts
    [later] = on_bluesky(record=record, embed=in_view | {"$type": f"app.bsky.embed.{kind}#view"}).posts
    names = ("id", "text", "tags", "warning", "sensitive", "links")
    assert fields(live, names) == fields(later, names) and live.sensitive
    assert [item.alt for item in live.media] == [item.alt for item in later.media]


HANDLES = {"x": "anna", "bluesky": "anna.dk", "mastodon": "anna@social.example", "tumblr": "anna", "flickr": "anna"}
LOCATORS = {"mastodon": "social.example/{}", "tumblr": "t:{}"}


def ask(sandbox, name, kind, value):
    """One call, answered by the platform's part and read by its reader."""
    platform = Plugins({}).platforms[name]
    query = Query(kind, (value,), 20)
    url = platform.request(query).url
    part, address = getattr(sandbox, name), URL(url)
    [*_, secret] = part.environment.values()
    address = address.update_query(api_key=secret) if name in ("tumblr", "flickr") else address
    headers = {"Host": address.host} | ({"Authorization": f"Bearer {secret}"} if name == "x" else {})
    answer = asyncio.run(part.handle(make_mocked_request("GET", address.raw_path_qs, headers)))
    return platform.parse(query, Reply(url, answer.status, {"content-type": "application/json"}, answer.body))


def timeline(sandbox, person):
    return ask(sandbox, person.platform, "timeline", LOCATORS.get(person.platform, "{}").format(person.id))


SERVED = {
    "x": {"like_count": 4, "repost_count": 1, "quote_count": 2, "withheld_in": ["DE"]},
    "bluesky": {"like_count": 4, "repost_count": 1, "quote_count": 2},
    "mastodon": {"like_count": 4, "repost_count": 1, "quote_count": 2, "warning": "Politik"},
    "tumblr": {},
    "flickr": {"like_count": 4, "licence": "CC BY-SA 4.0"},
}


@pytest.mark.parametrize("name", HANDLES)
def test_the_sandbox_serves_what_each_platform_has(sandbox, world, name):
    bo = world.person(name, HANDLES[name].replace("anna", "bo"))
    anna = world.person(name, HANDLES[name], followers=[bo])
    flags = {"warning": "Politik", "sensitive": True, "licence": "CC BY-SA 4.0", "withheld_in": ["DE"]}
    message = world.post(anna, "Kaffe?", likes=4, poll={"Ja": 6, "Nej": 0}, links=[LINK], link_title="Nyt", **flags)
    world.post(anna, "Se", ago=200, images=[PICTURE], alt="En kat")
    for how in ("repost_of", "quote_of", "quote_of"):
        world.post(bo, **{how: message})
    page = timeline(sandbox, anna)
    post, pictured = page.posts
    nothing = dict.fromkeys(("like_count", "repost_count", "quote_count")) | {"warning": "", "licence": ""}
    expected = nothing | {"withheld_in": [], "sensitive": True} | SERVED[name]
    assert fields(post, expected) == expected
    votes = {"x": (6, 0), "mastodon": (6, 0), "tumblr": ()}.get(name)
    assert post.poll == (None if votes is None else Poll(("Ja", "Nej"), votes, iso(message.time + DAY)))
    assert [link.title for link in post.links] == ["" if name == "flickr" else "Nyt"]
    assert pictured.media[0].alt == ("Se" if name == "flickr" else "En kat")
    assert page.accounts[0].follower_count == (1 if name in ("x", "mastodon") else None)


@pytest.mark.parametrize("name", HANDLES)
def test_a_short_and_a_whole_profile_agree(sandbox, world, name):
    anna = world.person(name, HANDLES[name], description="Fisk & fugl", location="Rønne", picture=PICTURE)
    world.post(anna)
    value = {"x": f"id:{anna.id}", "flickr": anna.id}.get(name, anna.handle)
    [whole], [short] = ask(sandbox, name, "account", value).accounts, timeline(sandbox, anna).accounts
    assert whole.description == "Fisk & fugl" and whole.avatar and {"description", "avatar"} <= {*whole.sent}
    assert all(getattr(short, field) in ("", getattr(whole, field)) for field in WHOLE)


@pytest.mark.parametrize("name", HANDLES)
def test_an_edit_in_the_sandbox(sandbox, world, name):
    anna = world.person(name, HANDLES[name])
    message = world.post(anna, "Udkast")
    [before] = timeline(sandbox, anna).posts
    edited = world.edit(message, "Færdig", ago=30)
    [after] = timeline(sandbox, anna).posts
    assert (after.text, after.created_at, after.edit_of or after.id) == ("Færdig", before.created_at, before.id)
    assert after.edited_at == (iso(edited.edited) if name in ("x", "mastodon") else "")
    assert (edited is message) == (name != "x") and world.count(anna) == 1
    assert [event.kind for event in sandbox.wire.events] == ["update"] * (name == "mastodon")


def test_x_serves_old_versions_by_lookup_until_one_is_deleted(sandbox, world):
    first = world.post(world.person("x", "anna"), "havn et")
    versions = [first, world.edit(first, "havn to", ago=60), world.edit(first, "havn tre", ago=30)]
    ids = [str(x.post_id(version)) for version in versions]
    assert [post.id for post in ask(sandbox, "x", "search", "havn").posts] == ids[2:]
    found = [post for id in ids for post in ask(sandbox, "x", "post", id).posts]
    assert [(post.text, post.edit_of) for post in found] == [("havn et", ""), ("havn to", ids[0]), ("havn tre", ids[0])]
    first.deleted = True
    assert ask(sandbox, "x", "post", ids[2]).deleted == ids[2:] and not timeline(sandbox, first.author).posts


def test_x_looks_an_account_up_again_under_a_new_name(sandbox, world):
    anna = world.person("x", "anna")
    [held] = ask(sandbox, "x", "account", "anna").accounts
    anna.handle = "anna_b"
    [found] = ask(sandbox, "x", "account", Plugins({}).platforms["x"].recheck(held)).accounts
    assert (found.id, found.handle) == (held.id, "anna_b")


def recorded(corpus, name, kind, url="https://fosstodon.org/"):
    text = (corpus / "api" / name).read_text()
    bodies = map(json.loads, filter(None, text.split("\n")) if name.endswith("jsonl") else [text])
    pages = [parse(name.partition("/")[0], kind, body, url) for body in bodies]
    assert not any(page.problems for page in pages)
    posts = [post for page in pages for post in (*page.posts, *page.context)]
    return posts, [account for page in pages for account in page.accounts]


def test_real_replies_of_x(corpus):
    [edit, *_], _ = recorded(corpus, "x/v2/twarc_edited.jsonl", "search")
    [first, *_], _ = recorded(corpus, "x/v2/twarc_edited_before.jsonl", "search")
    assert (edit.edit_of, edit.created_at, first.edited_at) == (first.id, first.created_at, "")
    assert edit.edited_at > edit.created_at and edit.like_count > 0
    posts, accounts = recorded(corpus, "x/v2/twarc_brexit.jsonl", "search")
    assert {(bool(post.repost_of), post.repost_count is None) for post in posts} == {(True, True), (False, False)}
    [polled] = [post for post in posts if post.poll]  # the original of a repost
    assert polled.poll.votes == (60, 185, 24) and not polled.repost_of
    assert any(link.title for post in posts for link in post.links)
    assert all(account.sent == WHOLE and account.follower_count is not None for account in accounts)


def test_real_replies_of_bluesky(corpus):
    posts, authors = recorded(corpus, "bluesky/bskyr_f_autfeed.json", "timeline")
    assert {(bool(post.repost_of), post.like_count is None) for post in posts} == {(True, True), (False, False)}
    assert any(link.title for post in posts for link in post.links) and not any(author.sent for author in authors)
    detailed = json.loads((corpus / "api/bluesky/bskyr_a_profile.json").read_text())["profiles"][0]
    [profile] = parse("bluesky", "account", detailed).accounts
    assert profile.follower_count > 0 and profile.following_count > 0 and "description" in profile.sent


def test_real_replies_of_mastodon(corpus):
    files = sorted((corpus / "api/mastodon").glob("rtoot_get_account_statuses*"))
    found = [recorded(corpus, f"mastodon/{path.name}", "timeline") for path in files]
    posts, own = [post for posts, _ in found for post in posts], [a for _, each in found for a in each if not a.relay]
    assert any(post.edited_at > post.created_at for post in posts) and any(post.like_count for post in posts)
    assert any(link.title for post in posts for link in post.links)
    assert own and all(account.sent == WHOLE and account.follower_count for account in own)


def test_real_replies_of_tumblr_and_flickr(corpus):
    posts, [blog] = recorded(corpus, "tumblr/search_vcr.json", "timeline")
    assert blog.sent == ("name", "description") and all(post.like_count is None for post in posts)
    [photo], [owner] = recorded(corpus, "flickr/ditto_photos_getinfo.json", "post")
    assert (photo.licence, photo.sensitive, photo.reply_count, owner.sent) == ("CC BY-NC-SA 2.0", False, 2, ())


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed", ["x timeline anna", "bluesky timeline anna.bsky.social", "mastodon timeline anna@a.example"]
)
def test_a_count_of_any_size_costs_only_itself(user, world, sandbox, seed):
    async def inflated(request, answer):
        response = await answer()
        response.body = re.sub(rb'([cC]ount"|"votes"): ?\d+', rb"\1: %d" % 2**70, response.body or b"")
        return response

    world.post(world.person(*seed.split()[::2]), "kept")
    sandbox.intercept = inflated
    user.crawl(seed, expect=None)
    assert user.texts() == ["kept"] and str(2**70) not in json.dumps(user.posts())
    user.run("export", user.collection, "--format", "xlsx", "-o", "posts.xlsx")


BLOB = {"$type": "blob", "ref": {"$link": "baf"}}


COPIES = f"https://cdn.bsky.app/img/%s/plain/{PROFILE['did']}/baf@jpeg"


WATCH = f"https://video.bsky.app/watch/{PROFILE['did'].replace(':', '%3A')}/baf/"


def streamed_and_asked(kind, in_record, in_view):
    record = {"embed": in_record | {"$type": f"app.bsky.embed.{kind}"}}
    commit = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": "3k", "record": record}
    [live] = jetstream.read_message(json.dumps({"did": PROFILE["did"], "time_us": 1, "commit": commit}).encode()).posts
    [later] = on_bluesky(record=record, embed=in_view | {"$type": f"app.bsky.embed.{kind}#view"}).posts
    return [[item.url for item in post.media] for post in (live, later)]


def test_an_image_has_one_url_streamed_or_not():
    in_view = {"images": [{"fullsize": COPIES % "feed_fullsize"}]}
    live, later = streamed_and_asked("images", {"images": [{"image": BLOB}]}, in_view)
    assert live == later and "getBlob" in live[0]


@pytest.mark.parametrize(
    ("kind", "in_record", "in_view"),
    [
        (
            "external",
            {"external": {"uri": LINK, "thumb": BLOB}},
            {"external": {"uri": LINK, "thumb": COPIES % "feed_thumbnail"}},
        ),
        ("video", {"video": BLOB}, {"playlist": WATCH + "playlist.m3u8", "thumbnail": WATCH + "thumbnail.jpg"}),
    ],
    ids=["card", "video"],
)
def test_a_streamed_post_has_its_cards_image_and_its_videos_still(kind, in_record, in_view):
    live, later = streamed_and_asked(kind, in_record, in_view)
    assert live == later
