"""The bundled platforms, held to the contract that outside ones are."""

import pytest
from socialcrawl_extractors.bluesky import Bluesky
from socialcrawl_extractors.flickr import Flickr
from socialcrawl_extractors.mastodon import Mastodon
from socialcrawl_extractors.tumblr import Tumblr
from socialcrawl_extractors.x import X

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
