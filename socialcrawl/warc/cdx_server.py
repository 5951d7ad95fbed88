"""One request to a CDX server. The operator named it, so the address guard does not apply."""

import urllib.error
import urllib.request
from http.client import HTTPException, HTTPMessage
from typing import NamedTuple

from socialcrawl.util import logins
from socialcrawl.util.diagnostics import redacted
from socialcrawl.util.errors import SocialcrawlError


class Answer(NamedTuple):
    status: int
    headers: HTTPMessage
    body: bytes


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would turn a POST into a GET, and take the login along."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def ask_server(url: str, data: bytes | None = None, timeout: float = 10) -> Answer:
    """Raises unless it succeeds, or is a query that gets a 404, as an unknown URL or collection does."""
    server = f"the CDX server at {url.partition('?')[0]}"
    headers = logins.authorization(url) | ({} if data is None else {"Content-Type": "text/plain"})
    try:
        try:
            response = urllib.request.build_opener(_NoRedirects).open(
                urllib.request.Request(url, data, headers), timeout=timeout
            )
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            answer = Answer(response.status, response.headers, response.read())
    except (OSError, HTTPException) as error:
        raise SocialcrawlError(f"{server} failed: {redacted(str(error))}") from None
    if answer.status < 300 or (answer.status == 404 and data is None):
        return answer
    if answer.status < 400:
        elsewhere = redacted(answer.headers.get("Location", "another address").partition("?")[0])
        raise SocialcrawlError(f"{server} redirects to {elsewhere}; name the server by its final address")
    if answer.status in (401, 403):
        cause = "refused the login" if "Authorization" in headers else "wants a login"
        raise SocialcrawlError(f"{server} {cause} (HTTP {answer.status}); give one in {logins.VARIABLE}")
    detail = redacted(answer.body.partition(b"\n")[0].decode(errors="replace"))[:300]
    raise SocialcrawlError(f"{server} failed: HTTP {answer.status} {detail}".strip())
