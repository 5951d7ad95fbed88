"""How the addresses and the recorded replies of YouTube, Facebook and Instagram are read."""

import json
from collections import Counter
from contextlib import closing, suppress
from datetime import datetime
from urllib.parse import quote, unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from socialcrawl_extractors.bare_text import handles_in, links_in, tags_in

from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier.quotas import _freed_at
from socialcrawl.plugin import NotPermitted, Query, Reply, Stopped
from socialcrawl.seeds.line import SeedReader
from socialcrawl.seeds.seedlist import SeedList

CHANNEL, VIDEO = "UC_x5XG1OV2P6uZZ5FSM9Ttw", "Ks-_Mh1QhMc"
SPELLINGS = {
    f"youtube timeline {CHANNEL}": [f"m.youtube.com/channel/{CHANNEL}/videos?view=0", f"youtube user id:{CHANNEL}"],
    "youtube timeline anna": ["youtube.com/@Anna/shorts", "youtube account @ANNA"],
    "youtube timeline user/anna": ["http://www.youtube.com/user/Anna#p/u"],
    "youtube timeline c/anna": ["youtube.com/Anna/", "youtube.com/c/Anna/featured", "youtube.com/channel/Anna"],
    "youtube timeline c/luján": ["youtube.com/Luj%C3%A1n"],
    f"youtube post {VIDEO}": [
        f"youtu.be/{VIDEO}?t=3",
        f"music.youtube.com/watch?list=PL4FCCEC1874D1EC7E&v={VIDEO}",
        f"youtube.com/shorts/{VIDEO}",
        f"youtube.com/live/{VIDEO}",
        f"www.youtube-nocookie.com/embed/{VIDEO}",
    ],
    f"youtube post {VIDEO}:Ugw.91z": [f"youtube.com/watch?v={VIDEO}&lc=Ugw.91z"],
    "youtube playlist PL4FCCEC1874D1EC7E": ["youtube.com/playlist?list=PL4FCCEC1874D1EC7E"],
    "youtube search #dkpol": ["youtube.com/hashtag/dkpol", "youtube hashtag dkpol"],
    "facebook timeline anna.b": [
        "da-dk.facebook.com/Anna.B/about/?ref=hl",
        "facebook.com/pg/Anna.B/posts",
        "facebook.com/@Anna.B",
        "http://www.facebook.com/?ref=logo#!/Anna.B?fref=ts",
    ],
    "facebook timeline 165440130187383": [
        "facebook.com/profile.php?id=165440130187383",
        "facebook.com/pages/Seoul/Navy-2/165440130187383",
        "facebook.com/people/Anna/165440130187383/",
        "facebook.com/Task-Force-73-165440130187383/",
        "facebook.com/p/Task-Force-165440130187383/",
        "http://www.facebook.com/Other?vequalsfeed and aequals1#/pages/Navy/165440130187383?sk and",
    ],
    "facebook post 19_20": ["facebook.com/19/posts/20/", "facebook.com/permalink.php?story_fbid=20&id=19"],
    "instagram timeline anna_b": [
        "instagram.com/Anna_B/?hl=en",
        "instagram.com/_u/anna_b",
        "https:instagram.com/anna_b",
    ],
}
PAGES = (
    "youtube.com/ youtube.com/feed/trending youtube.com/robots.txt youtube.com/watch?v=short youtube.com.example/anna"
    " youtube.com/embed/live_stream facebook.com/groups/19 facebook.com/anna/posts/pfbid0a facebook.com/sharer.php?u=a"
    " facebook.com/anna/videos/20 facebook.com/v2.0/plugins/like.php instagram.com/p/CSr71Gzlqo4/"
    " instagram.com/anna/reel/CSr71Gzlqo4/ instagram.com/explore/tags/a instagram.com/accounts/login/"
).split()
BAD = (
    "youtube.com/channel/UCshort",
    "youtube post a,b",
    "youtube timeline ..",
    "facebook timeline me",
    "facebook timeline a/feed",
    "instagram timeline a){id}",
    "https://www.facebook.com/anna?a and https://www.facebook.com/bo",
)
# The posts that data/SOURCES.md counts in each sample, with the call that it answers.
SAMPLES = {
    "youtube": {
        "account": ["channels_two", "channel_2023"],
        "playlist": ["playlist_items_p1", "playlist_items_p2"],
        "timeline": ["uploads_2023"],
        "post": ["videos_chart_p1", "videos_2023"],
        "search": ["search_keywords_p1", "search_location", "search_channels"],
        "thread": ["comment_threads_p1", "comment_threads_p2", "comment_replies_p1"],
    },
    "facebook": {"account": ["page"], "timeline": ["feed_p1"]},
    "instagram": {"account": ["discovery_user"], "timeline": ["discovery_media_p1", "discovery_media_p2"]},
}
ERRORS = {
    "youtube/error_key_invalid": (400, Stopped, "check YOUTUBE_API_KEY"),
    "youtube/error_not_enabled": (403, Stopped, "switch on the YouTube Data API"),
    "facebook/error_no_permission": (400, NotPermitted, "Page Public Content Access"),
    "facebook/error_needs_proof": (400, Stopped, "set META_APP_SECRET"),
}


@pytest.fixture(scope="module")
def plugins():
    return Plugins({"instagram.account_id": "1"}, env={})


@pytest.fixture
def parse(plugins, corpus):
    def parsed(name, kind, status=200):
        platform = plugins.platforms[name.partition("/")[0]]
        reply = Reply("https://api.example/", status, {}, (corpus / f"api/{name}.json").read_bytes())
        return platform.parse(Query(kind, ("anna",)), Reply(reply.url, status, {}, platform.redact(reply)))

    return parsed


def test_spellings(plugins):
    read = SeedReader(plugins).read
    for seed, spellings in SPELLINGS.items():
        assert [str(read(text)[0]) for text in (seed, *spellings)] == [seed] * (1 + len(spellings))
    assert [page for page in PAGES if read(page)[0].platform != "web"] == []
    for text in BAD:
        with pytest.raises(ValueError):
            read(text)


PIECES = st.sampled_from([*"/?&=#!@.:_-(){},% ø", "c", "user", "channel", "pages", "posts", "watch", "v", "id", "19"])
TAILS = st.lists(PIECES | st.sampled_from([CHANNEL, VIDEO, "Anna", "%2F", "%29", "%0A", "profile.php"]), max_size=7)


@settings(max_examples=300)
@given(st.sampled_from(["youtube.com", "youtu.be", "facebook.com", "instagram.com"]), TAILS.map("".join))
def test_any_address_is_refused_or_gives_a_seed_that_reads_back_and_stays_text(plugins, host, tail):
    ref = None
    with suppress(ValueError):
        ref = plugins.recognise(f"https://{host}/{tail}")
    assert not plugins.faults.passed_over
    if ref:
        platform = plugins.platforms[ref.platform]
        assert platform.seed(ref.kind, ref.value) == ref == plugins.recognise(platform.web_url(ref))
        kind = "account" if ref.kind == "timeline" else ref.kind
        url, plain = (platform.request(Query(kind, (value,))).url for value in (ref.value, "a"))
        assert [url.count(sign) for sign in "/?&#"] == [plain.count(sign) for sign in "/?&#"]
        assert unquote(url).count("(") == unquote(plain).count("(") or ref.platform == "youtube"


@given(st.text(max_size=12))
def test_a_cursor_cannot_break_out_of_a_field_expression(plugins, cursor):
    url = plugins.platforms["instagram"].request(Query("timeline", ("anna:1",), 5, cursor="a" + cursor)).url
    assert [unquote(url).count(sign) for sign in "(){}"] == [3, 3, 3, 3]


def test_bare_text():
    text = "Se (https://a.example/b_(c)), www.d.example/#e. og a@b.dk: @anna.b. #klima #1 &#39; https://f.example/@g"
    urls = ["https://a.example/b_(c)", "http://www.d.example/#e", "https://f.example/@g"]
    assert ([link.url for link in links_in(text)], tags_in(text), handles_in(text)) == (urls, ["klima"], ["anna.b"])


def test_youtubes_day_ends_at_midnight_pacific_time(plugins):
    def freed(moment):
        return _freed_at(plugins.platforms["youtube"].quotas[0], datetime.fromisoformat(moment).timestamp())

    for call, midnight in (("2026-01-05T07:50Z", "2026-01-05T08:00Z"), ("2026-03-08T09:00Z", "2026-03-09T07:00Z")):
        assert freed(call) == datetime.fromisoformat(midnight).timestamp()


def test_every_sample_gives_its_count(parse, corpus):
    rows = (line.split("|") for line in (corpus / "SOURCES.md").read_text().splitlines() if line.startswith("| api/"))
    listed = {row[1].strip()[4:-5]: row[7] for row in rows if row[1].split("/")[1] in SAMPLES}
    counts = dict.fromkeys(ERRORS, 0)
    for platform, kinds in SAMPLES.items():
        for name, kind in ((f"{platform}/{name}", kind) for kind, names in kinds.items() for name in names):
            page = parse(name, kind)
            assert not page.problems and page.accounts, name
            assert all(post.created_at and post.author_id and post.text for post in page.posts), name
            counts[name] = len({post.id for post in page.posts})
    assert counts == {name: int(count) for name, count in listed.items()}
    assert len(counts) == sum(len([*(corpus / "api" / platform).iterdir()]) for platform in SAMPLES)
    for name, (status, failure, advice) in ERRORS.items():
        with pytest.raises(failure, match=advice):
            parse(name, "account", status)


def test_what_the_samples_say(parse, plugins):
    assert [len(parse(f"youtube/{name}", "search").accounts) for name in ("channels_two", "search_channels")] == [2, 5]
    (channel,) = parse("youtube/channel_2023", "account").accounts
    assert (channel.handle, channel.location, channel.post_count) == ("googledevelopers", "US", 5783)
    assert parse("youtube/playlist_items_p1", "playlist").posts[0].id == "CvTApw9X8aA"
    hits = parse("youtube/search_keywords_p1", "search").posts
    assert any("'" in hit.text for hit in hits) and not any("&#39;" in hit.text or hit.links for hit in hits)
    video = parse("youtube/videos_2023", "post").posts[0]
    assert (video.lang, video.reply_count) == ("en", 9518) and video.media[0].url.endswith("/maxresdefault.jpg")
    feed = parse("facebook/feed_p1", "timeline")
    assert feed.cursor == "after" and [post.lacks_file for post in feed.posts] == [False] * 4 + [True]
    assert feed.posts[1].links and not any("l.facebook" in link.url for post in feed.posts for link in post.links)
    for name, sample in (("facebook", "feed_p1"), ("instagram", "discovery_media_p2")):
        media = [each.url for post in parse(f"{name}/{sample}", "timeline").posts for each in post.media]
        assert len({*map(plugins.platforms[name].unsigned, media)} - {""}) == len(media) > 1


def test_a_redacted_reply_is_still_json():
    token = "EAAG/a+b|c-d_e=="
    platform = Plugins({}, env={"META_ACCESS_TOKEN": token}).platforms["facebook"]
    body = {
        "next": f"https://a/?access_token={quote(token, safe='')}&after=b",
        "in": json.dumps({"access_token": "EAAH"}),
    }
    for text in (json.dumps(body), json.dumps(body).replace("%", r"\u0025").replace("/", r"\/")):
        assert json.loads(platform.redact(Reply("", 200, {}, text.encode()))) == {
            "next": "https://a/?access_token=REDACTED&after=b",
            "in": '{"access_token": "REDACTED"}',
        }


@pytest.mark.slow
def test_the_platforms_cover_nine_tenths_of_a_governments_list(plugins, corpus):
    with closing(SeedList([str(corpus / "seeds/eot2024-US_Digital_Registry.csv")], plugins, lambda _: None)) as seeds:
        counts = Counter(seeds.counts)
        assert seeds.problems < 10 and 1 - counts["web"] / counts.total() > 0.9
