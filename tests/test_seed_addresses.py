"""What the platforms make of an address, whether it is a seed or a link."""

import pytest

from socialcrawl.config.plugins import Plugins
from socialcrawl.seeds.line import SeedReader

ULID, FLAKE = "01HZX3K9Q7M2V5B8N4C6D0EFGH", "AiB3xYz9QwErTy7uOp"
ADDRESSES = {
    "x timeline a": "x.com/a/media x.com/a/likes x.com/a/articles x.com/a/with_replies",
    "x post 12": "x.com/a/article/12 twitter.com/a/article/12/media/34 x.com/a/status/12/photo/1",
    "bluesky timeline a.example": "bsky.app/profile/a.example/media bsky.app/profile/a.example/follows",
    "mastodon timeline a@m.example": "m.example/@a/media m.example/@a/following m.example/@a/tagged/2020 "
    "m.example/@a/featured m.example/@a.rss m.example/users/a.atom m.example/users/a/outbox m.example/@a/feed.rss "
    "o.example/deck/@a@m.example/tagged/x m.example/@a/likes m.example/users/a/statuses",
    "mastodon followers a@m.example": "m.example/@a/followers",
    "mastodon post m.example/12": "m.example/@a/12 m.example/@a/12/embed m.example/users/a/statuses/12/activity "
    "m.example/web/statuses/12 m.example/@a@o.example/12/favourites",
    f"mastodon post m.example/{ULID}": f"m.example/@a/statuses/{ULID} m.example/users/a/statuses/{ULID} "
    f"m.example/@a@o.example/{ULID} m.example/@a/{ULID}",
    f"mastodon post m.example/{FLAKE}": f"m.example/notice/{FLAKE} m.example/@a/posts/{FLAKE} m.example/@a/{FLAKE}",
    "tumblr timeline ab": "ab.tumblr.com/archive/2020/1 ab.tumblr.com/tagged/node.js ab.tumblr.com/page/2 "
    "ab.tumblr.com/about tumblr.com/ab/likes www.tumblr.com/ab/tagged/x www.tumblr.com/blog/view/ab/search/x "
    "www.tumblr.com/dashboard/blog/ab",
    "tumblr post ab/12": "ab.tumblr.com/post/12/title ab.tumblr.com/image/12 www.tumblr.com/ab/12/title",
    "flickr timeline ab": "flickr.com/photos/ab/albums flickr.com/photos/ab/sets/72157 flickr.com/photos/ab/page2 "
    "flickr.com/photos/ab/with/12/ flickr.com/photos/ab/tags/play flickr.com/people/ab/contacts",
    "flickr post 12": "flickr.com/photos/ab/12/in/album-34 flickr.com/photos/ab/12/sizes/o",
    "flickr hashtag 2020": "flickr.com/photos/tags/2020/page2",
}
PAGES = (
    "x.com/i/article/12 blog.example/@a/some-article blog.example/@a/MyFirstBlogArticle blog.example/@a/2020/05/title "
    "blog.example/@a/posts/title blog.example/@a/media/1.jpg blog.example/notice/12 blog.example/notice/openinghoursinjuly "
    "medium.com/@a/following 64.media.tumblr.com/a/b.jpg va.tumblr.com/a.mp4 ab.tumblr.com/video_file/12/tumblr_a "
    "ab.tumblr.com/sitemap.xml ab.tumblr.com/a/b.png www.tumblr.com/video/ab/12/500 www.tumblr.com/policy/en/privacy "
    "www.tumblr.com/search/2020 flickr.com/photos/ab/12/play/720p/ff/ flickr.com/photos/ab/a.jpg "
    "flickr.com/photos/upload/basic flickr.com/groups/ab/pool live.staticflickr.com/1/12_ff.jpg"
)


@pytest.fixture(scope="module")
def plugins():
    return Plugins({})


@pytest.mark.parametrize("named", ADDRESSES)
def test_an_address_names_its_account_or_post(plugins, named):
    found = {url: str(plugins.recognise(f"https://{url}")) for url in ADDRESSES[named].split()}
    assert found == dict.fromkeys(found, named)


@pytest.mark.parametrize("url", PAGES.split())
def test_files_and_other_sites_stay_web_pages(plugins, url):
    try:
        assert plugins.recognise(f"https://{url}") is None
    except ValueError:  # a link that a platform finds unusable is a page too
        assert url.startswith("x.com")


FORMS = [
    "x search {}", "x hashtag {}", "x stream {}", "x.com/hashtag/{}", "x.com/search?q={}", "bluesky search {}",
    "bluesky hashtag {}", "bsky.app/hashtag/{}", "bsky.app/search?q={}", "mastodon hashtag {}@m.example",
    "mastodon search {}@m.example", "m.example/tags/{}", "tumblr tag {}", "tumblr.com/tagged/{}", "flickr search {}",
    "flickr tag {}", "flickr.com/photos/tags/{}",
]  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_words_of_any_script_are_read_but_not_control_characters(plugins, form):
    reader = SeedReader(plugins)
    for word in ("👩\u200d💻", "می\u200cروم", "\U0001fae9", "🏴\U000e0067\U000e0062\U000e007f", "\U00050000"):
        assert word in reader.read(form.format(word))[0].value
    for word in ("a\x1bb", "a\x00b", "a\x9bb", "a\u202eb", "a\ud800b", *["a%07b"] * ("/" in form)):
        with pytest.raises(ValueError):
            reader.read(form.format(word))


def test_invisible_characters_inside_a_word_stay_and_those_around_it_go(plugins):
    read = SeedReader(plugins).read
    assert read("mastodon search #می\u200cروم@m.example")[0].kind == "hashtag"
    assert read('x search \u200f"a b"\u200e')[0].value == '"a b"'
    assert read("https://a.example/a\u200cb")[0].value == "https://a.example/a%E2%80%8Cb"
