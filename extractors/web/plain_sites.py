"""Social sites that have no extractor. Their accounts are crawled as plain pages, and counted apart."""

import re
from collections import Counter
from urllib.parse import urlsplit

from socialcrawl.plugin import Reply, host_of

from .links import compiled

# Where a bare handle leads.
PROFILES = {
    "facebook": "https://www.facebook.com/{}",
    "instagram": "https://www.instagram.com/{}/",
    "tiktok": "https://www.tiktok.com/@{}",
    "youtube": "https://www.youtube.com/@{}",
    "threads": "https://www.threads.com/@{}",
    "linkedin": "https://www.linkedin.com/in/{}",
    "pinterest": "https://www.pinterest.com/{}/",
    "snapchat": "https://www.snapchat.com/add/{}",
}
LOGIN_HOSTS = (
    *("facebook.com", "fb.com", "instagram.com", "tiktok.com"),
    *("threads.com", "threads.net", "linkedin.com", "pinterest.com"),
)
# The last two need no login, but may give a page that is empty until its scripts have run.
_SHELL_HOSTS = tuple(f".{host}" for host in (*LOGIN_HOSTS, "youtube.com", "snapchat.com"))
_LOGIN_PATH = re.compile(r"/(?:accounts/|uas/|v2/)?(?:login|signup|authwall|checkpoint|challenge)(?:\.php)?(?:/|\Z)")
_NOTICE = re.compile(r"(?i)\b(?:(?:log|sign)(?:ged)? ?(?:in|into|up|ind|inn)|javascript|cookies|loading|please wait)\b")
_BRAND = re.compile(rf"(?i)(?:from )?(?:meta|{'|'.join(PROFILES)})|©.*")
_FURNITURE = ("a", "button", "label", "select", "nav", "footer", "noscript", "template", "svg", "head")
_PAGE = compiled(
    {
        "text": "*:not(script):not(style)::text",
        "furniture": ", ".join(f"{name}::text, {name} *:not(script):not(style)::text" for name in _FURNITURE),
        "password": "input[type=password i]::attr(type)",
        "scripts": "script",
        "posts": "article p::text, [role=article] p::text, article img::attr(src), video::attr(src)",
    }
)
# Characters of text that a page can have and still say nothing. A login form comes with a slogan.
_NOTHING, _NOTHING_BESIDE_A_FORM = 15, 200
_LONGEST_NOTICE = 160


def is_shell(reply: Reply) -> bool:
    """Whether this page is a login wall or an empty script shell on one of these sites."""
    host = host_of(reply.url)
    if not f".{host}".endswith(_SHELL_HOSTS) or 300 <= reply.status < 400:
        return False
    if _LOGIN_PATH.match(urlsplit(reply.url).path) or host.startswith("consent."):
        return True
    page = _PAGE.extract(reply.body, reply.encoding).to_dict()
    if "".join(page["posts"]).strip():
        return False
    texts = map(str.strip, (Counter(page["text"]) - Counter(page["furniture"])).elements())
    said = sum(len(text) for text in texts if not _is_notice(text))
    if page["password"]:
        return said < _NOTHING_BESIDE_A_FORM
    return said < _NOTHING and bool(page["scripts"] or any(map(_NOTICE.search, page["text"])))


def _is_notice(text: str) -> bool:
    return len(text) <= _LONGEST_NOTICE and bool(_NOTICE.search(text) or _BRAND.fullmatch(text))
