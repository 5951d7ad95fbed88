"""The origin of replay. It passes a reader's requests on to pywb, once the login, the role and the gate allow them."""

import re
import secrets
import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import cast
from urllib.parse import urlsplit
from wsgiref.util import is_hop_by_hop

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from socialcrawl.publish.replay import check_orders
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.web import pywbs
from socialcrawl.web.access import roles_of
from socialcrawl.web.models import ReplayPass
from socialcrawl.web.served import ServedCollection, Unavailable, served_set

ENTRANCE = "/enter"
_TICKET_LIFE = 60  # seconds
# One URL's captures, and never a listing.
_CAPTURE = re.compile(r"(?:(?:\d{0,14}(?:[a-z]{2}_)?|\*)/)?(?:https?:|//)[^\0]*(?<!\*)(?<!%2[aA])")
_PASSED_ON = ("Accept", "Content-Type", "Range", "Referer", "X-Requested-With")
_HELD_BACK = ("set-cookie", "cache-control", "clear-site-data", "access-control-allow-origin", "date", "server")


def entrance_url(request: HttpRequest, path: str) -> str:
    """Where the application sends a reader. `path` is on the origin of replay."""
    ticket, now = secrets.token_urlsafe(32), time.time()
    ReplayPass.objects.filter(ticket__isnull=False, issued__lt=now - _TICKET_LIFE).delete()
    ReplayPass.objects.create(
        session_id=request.session.session_key, ticket=ticket, cookie=secrets.token_urlsafe(32), issued=now
    )
    return f"{served_set().config.replay_url}{ENTRANCE}?{urlencode({'ticket': ticket, 'to': path})}"


def _cookie_name() -> str:
    return f"{settings.SESSION_COOKIE_NAME}-replay"


def _text(status: int, text: str) -> HttpResponse:
    return HttpResponse(text, "text/plain; charset=utf-8", status, headers={"Cache-Control": "no-store"})


def _enter(request: HttpRequest) -> HttpResponse:
    fresh = ReplayPass.objects.filter(ticket=request.GET.get("ticket", ""), issued__gt=time.time() - _TICKET_LIFE)
    found = fresh.first()
    if not (found and fresh.update(ticket=None)):
        return _text(403, _("This link has been used. Open the page from the reading room again."))
    response = HttpResponseRedirect(f"{served_set().config.replay_url}/{request.GET.get('to', '').lstrip('/')}")
    response.set_cookie(
        _cookie_name(), found.cookie, secure=settings.SESSION_COOKIE_SECURE, httponly=True, samesite="Lax"
    )
    return response


def _user(request: HttpRequest) -> User | None:
    """As Django finds a session's user, so that a logout or a new password holds here too."""
    found = ReplayPass.objects.filter(cookie=request.COOKIES.get(_cookie_name(), ""), ticket=None)
    if not (key := found.values_list("session_id", flat=True).first()):
        return None
    request.session = SessionStore(key)
    user = auth.get_user(request)
    return cast(User, user) if user.is_authenticated else None


def _is_allowed(request: HttpRequest, rest: str) -> bool:
    if rest.partition("?")[0] == "cdx":  # the banner asks for its page's other captures
        urls = request.GET.getlist("url")
        is_exact = len(urls) == 1 and urls[0].startswith("http") and "*" not in urls[0]
        return is_exact and request.GET.keys() <= {"url", "output"}
    return _CAPTURE.fullmatch(rest) is not None


def answer(request: HttpRequest) -> HttpResponseBase:
    config, path = served_set().config, request.META["REQUEST_URI"]
    if request.path == ENTRANCE:
        return _enter(request)
    route, _slash, rest = path.lstrip("/").partition("/")
    if not route:
        return HttpResponseRedirect(config.url)
    if not (user := _user(request)):
        if request.headers.get("Sec-Fetch-Dest", "document") != "document":
            return _text(403, _("Log in first."))
        return HttpResponseRedirect(f"{config.url}{reverse('to-replay')}?{urlencode({'to': path})}")
    readable = sorted(roles_of(user), key=pywbs.is_running, reverse=True)
    is_static = route == "static" and not rest.startswith("_") and ".." not in request.path
    served = next((each for each in readable if is_static or each.route == route), None)
    if served is None or not (is_static or _is_allowed(request, rest)):
        return _text(404, _("There is no such page."))
    try:
        if not is_static:
            check_gate(served)
        return _pass_on(
            request, pywbs.pywb_for(served), path + ("&allowFuzzy=false" if rest.startswith("cdx?") else "")
        )
    except (SocialcrawlError, OSError, HTTPException) as error:
        return _text(503, str(error) if isinstance(error, Unavailable) else _("Replay is not available just now."))


def check_gate(served: ServedCollection) -> None:
    """The index that pywb reads has no line of what is withdrawn, once each order has taken effect."""
    served.check_is_settled()
    withdrawals = served.withdrawals
    try:
        check_orders(served.collection, withdrawals)
    except SocialcrawlError:
        raise Unavailable(_("Replay waits until a withdrawal has taken effect. Try again in a while.")) from None


def _pass_on(request: HttpRequest, pywb: pywbs.Pywb, path: str) -> HttpResponseBase:
    origin = urlsplit(served_set().config.replay_url)
    headers = {name: request.headers[name] for name in _PASSED_ON if request.headers.get(name)}
    connection = HTTPConnection("127.0.0.1", pywb.port, timeout=60)
    headers |= {"Host": origin.netloc, "X-Forwarded-Proto": origin.scheme}
    connection.request(request.method or "GET", f"/{pywb.secret}{path}", request.body or None, headers)
    reply = connection.getresponse()
    if reply.status >= 500:  # its message may hold the secret, and the names of files
        connection.close()
        return _text(reply.status, _("This capture cannot be replayed."))
    response = StreamingHttpResponse(_body(connection, reply), status=reply.status)
    for name, value in reply.getheaders():
        if not (is_hop_by_hop(name) or name.lower() in _HELD_BACK or "\n" in value):
            response[name] = value
    response["Cache-Control"] = "private, max-age=3600" if path.startswith("/static/") else "no-store"
    response["Cross-Origin-Resource-Policy"] = "same-origin"
    return response


def _body(connection: HTTPConnection, reply: HTTPResponse) -> Iterator[bytes]:
    with closing(connection):
        while chunk := reply.read(1 << 16):
            yield chunk
