"""Which way a page went, and what the browser found. It is archived, so that a rebuild needs no browser."""

from enum import StrEnum

from msgspec import Struct

from socialcrawl.plugin.model import Link

TEXT, SCREENSHOT = "text", "view"  # Browsertrix's names, as in urn:text:URL
DATA = "browser/data"  # the context of a link that a script asked for, which may hold the page's own words
POSTED = "S"  # the hop of a request that is no GET. Its URL is the one that replay looks it up by
NO_BROWSER, NOT_RENDERED = "no browser", "not rendered"  # causes of gaps


class Way(StrEnum):
    SHELL = "shell"
    SAMPLE = "sample"
    SITE = "site"
    ALWAYS = "always"
    SCRIPTLESS = "scriptless"
    LEARNED = "learned"
    EMBEDDED = "embedded"
    LOGIN = "login"
    NEVER = "never"
    UNUSABLE = "unusable"
    FAILED = "failed"


RENDERED = (Way.SHELL, Way.SAMPLE, Way.SITE, Way.ALWAYS)
WORDING = {
    Way.SHELL: "rendered in the browser, since it looks like a shell",
    Way.SAMPLE: "rendered in the browser, as a sample of its site",
    Way.SITE: "rendered in the browser, since that finds more on its site",
    Way.ALWAYS: "rendered in the browser, since web.browser=always",
    Way.SCRIPTLESS: "fetched without the browser, since it has no script or frame",
    Way.LEARNED: "fetched without the browser, since that found nothing more in a sample of its site",
    Way.EMBEDDED: "fetched without the browser, since it is a part of another page",
    Way.LOGIN: "fetched without the browser, since its site wants a login",
    Way.NEVER: "fetched without the browser, since web.browser=never or web.embed_hops=0",
    Way.UNUSABLE: "fetched without the browser, since there was no usable Chromium",
    Way.FAILED: "kept as it was fetched, since it failed in the browser",
}


class Rendering(Struct, omit_defaults=True, gc=False):
    way: Way
    links: list[Link] = []
    cause: str = ""  # of a gap, and then its detail
    detail: str = ""
    minor: bool = False
