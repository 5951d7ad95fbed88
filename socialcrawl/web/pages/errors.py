"""The pages for what went wrong."""

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from socialcrawl.web.middleware import notice
from socialcrawl.web.unsent import typed_in


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """It may be for another host, so it has nothing of the application."""
    text = _("The request cannot be read, or names a host that is not in serve.toml.")
    return HttpResponse(text, "text/plain; charset=utf-8", 400)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    text = _("Your role does not allow this. An administrator can change that.")
    return notice(request, 403, _("Not allowed"), text, typed_in(request))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    text = _(
        "There is no such page. What it showed may have been withdrawn, or be in a collection that you cannot read."
    )
    return notice(request, 404, _("Not found"), text)


def bad_token(request: HttpRequest, reason: str = "") -> HttpResponse:
    text = _(
        "The form was too old, or came from another site. Nothing was changed. Go back, reload it, and send it again."
    )
    return notice(request, 403, _("The form was not accepted"), text, typed_in(request))


def failure(request: HttpRequest) -> HttpResponse:
    return HttpResponse(
        _("Something went wrong. The cause is in .serve/diagnostic.log."), "text/plain; charset=utf-8", 500
    )
