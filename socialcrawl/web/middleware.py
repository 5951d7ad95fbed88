"""What holds for every request: its origin, its size, its user on record, and the page for an error."""

from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.translation import gettext as _

from socialcrawl.schema.journal import acting_user
from socialcrawl.util.diagnostics import redacted
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.web import access, replay
from socialcrawl.web.models import Role
from socialcrawl.web.served import ServedCollection, Unavailable, served_set
from socialcrawl.web.sizes import limit_of
from socialcrawl.web.unsent import typed_in

Handler = Callable[[HttpRequest], HttpResponseBase]
_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; media-src 'self'; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def notice(request: HttpRequest, status: int, title: str, text: str, typed: Sequence[object] = ()) -> HttpResponse:
    return render(request, "notice.html", {"title": title, "text": text, "typed": typed}, status=status)


def origins(get_response: Handler) -> Handler:
    """The origin of replay gets nothing of the application: no page, no session and no form."""

    def handle(request: HttpRequest) -> HttpResponseBase:
        if urlsplit(f"//{request.get_host()}").hostname == urlsplit(served_set().config.replay_url).hostname:
            return replay.answer(request)
        response = get_response(request)
        response.setdefault("Content-Security-Policy", _POLICY)
        response.setdefault("Cache-Control", "no-store")  # a withdrawal must reach the Back button too
        response.setdefault("Cross-Origin-Resource-Policy", "same-origin")
        return response

    return handle


class Desk:
    def __init__(self, get_response: Handler) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if int(request.META.get("CONTENT_LENGTH") or 0) > (limit := limit_of(request.META["QUERY_STRING"])):
            text = _("It may be %(size)s MB at most. The command line takes larger files.") % {"size": limit >> 20}
            return notice(request, 413, _("That is too large"), text)
        token = acting_user.set(request.user.get_username())
        try:
            return self._get_response(request)
        finally:
            acting_user.reset(token)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, SocialcrawlError | OSError):
            return None
        return notice(
            request,
            503,
            _("Not available just now"),
            explained(request, error, request.META.get("socialcrawl.collection")),
        )


class LoginRequired(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        if typed := typed_in(request):
            text = _("Nothing was saved. Log in again in another tab, and copy what you need from here.")
            return notice(request, 403, _("You are no longer logged in"), text, typed)
        return super().handle_no_permission(request, view_func)


def explained(request: HttpRequest, error: Exception, served: ServedCollection | None) -> str:
    """Readers are not told of the server's files."""
    is_curator = served and access.roles(request)[served] >= Role.CURATOR
    if isinstance(error, Unavailable) or is_curator or access.user_of(request).is_superuser:
        return redacted(str(error))
    return _("The collection cannot be read just now. Its curators can see why.")
