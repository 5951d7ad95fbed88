"""The bundled platforms, held to the contract that outside ones are."""

import pytest
from socialcrawl_extractors.bluesky import Bluesky
from socialcrawl_extractors.flickr import Flickr
from socialcrawl_extractors.mastodon import Mastodon
from socialcrawl_extractors.meta import Facebook, Instagram
from socialcrawl_extractors.meta.sandbox import OWN_ID
from socialcrawl_extractors.tumblr import Tumblr
from socialcrawl_extractors.x import X
from socialcrawl_extractors.youtube import YouTube
from socialcrawl_extractors.youtube.sandbox import YouTubeSandbox

from socialcrawl.testing import PlatformContract


class Bundled(PlatformContract):
    gone_says = "not found"
    formats = (*PlatformContract.formats, "twarc")
    draws = tuple(pytest.param(number, marks=pytest.mark.slow) for number in range(4))


class TestX(Bundled):
    platform = X
    list_call = "/tweets?"
    secret_hosts = ("api.x.com",)

    def emptied(self, body):
        return {"meta": {"result_count": 0, "next_token": body["meta"]["next_token"]}}


@pytest.mark.slow
class TestBluesky(Bundled):
    platform = Bluesky
    list_call = "getAuthorFeed"
    spelling = "{}.bsky.social"
    secret_hosts = ("bsky.social",)


class TestMastodon(Bundled):
    platform = Mastodon
    list_call = "/statuses?"
    spelling = "{}@social.example"
    settings = {"mastodon__server": "social.example"}
    lacks = {"renames": "a name is the account's identity"}


@pytest.mark.slow
class TestTumblr(Bundled):
    platform = Tumblr
    list_call = "/posts?"
    lacks = {"cursors": "it pages by time"}


@pytest.mark.slow
class TestFlickr(Bundled):
    platform = Flickr
    list_call = "photos.search"


@pytest.mark.slow
class TestYouTube(Bundled):
    platform = YouTube
    list_call = "/playlistItems?"

    class part(YouTubeSandbox):
        retry_after = True  # which it is not known to send. Without it, the wait is a minute


@pytest.mark.slow
class TestFacebook(Bundled):
    platform = Facebook
    list_call = "/posts?"
    settings = {"facebook__rest_seconds": 1}
    secret_hosts = ("graph.facebook.com",)


@pytest.mark.slow
class TestInstagram(Bundled):
    platform = Instagram
    list_call = "timestamp"
    settings = {"instagram__account_id": OWN_ID, "instagram__rest_seconds": 1}
    secret_hosts = ("graph.facebook.com",)
    lacks = {"renames": "the API takes only a name"}
