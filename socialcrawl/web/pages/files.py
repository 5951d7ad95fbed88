"""What is no page of the application's own: its style sheet, a post's media, a report, and the way into replay."""

import re
from pathlib import Path

from django.contrib.auth.decorators import login_not_required
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.utils.encoding import iri_to_uri

from socialcrawl.catalog.filing import Filer, media_urls
from socialcrawl.catalog.versions import as_of, post_versions
from socialcrawl.warc.reader import read_payload
from socialcrawl.web import access, pywbs
from socialcrawl.web.models import Role
from socialcrawl.web.pages.posts import shown_post
from socialcrawl.web.replay import check_gate, entrance_url
from socialcrawl.web.served import ServedCollection

_STATIC = Path(__file__).parent.parent / "static"
# Of these types, none can run a script.
_INERT = re.compile(r"image/(png|jpeg|gif|webp|avif)|(video|audio)/(mp4|webm|mpeg|ogg|quicktime|wav|flac|aac)")


@login_not_required
def static(request: HttpRequest, file: str) -> HttpResponseBase:
    if file not in (path.name for path in _STATIC.iterdir()):
        raise Http404
    return FileResponse((_STATIC / file).open("rb"), headers={"Cache-Control": "max-age=3600"})


@access.needs(Role.READER)
def medium(request: HttpRequest, served: ServedCollection) -> HttpResponseBase:
    """It is asked for by way of its post, so it goes when that does."""
    url = request.GET.get("url", "")
    with served.opened() as opened:
        held = shown_post(opened, request.GET.get("post", ""))
        versions = (held, *(as_of(held, each) for each in post_versions(opened.store, held)))
        then = next((each for each in versions if url in media_urls(each)), None)
        fate = Filer(opened, [then]).file(then).filing.fates.get(url) if then else None
        if not (fate and fate.record and not fate.missing):
            raise Http404
        exchange = read_payload(served.collection.warcs, opened.store, fate.record)
    kind = exchange.headers.get("content-type", "").partition(";")[0].strip().lower()
    body = [exchange.reply().body] if exchange.headers.get("content-encoding") else exchange.body.chunks()
    response = StreamingHttpResponse(body, content_type=kind if _INERT.fullmatch(kind) else "application/octet-stream")
    response["Content-Security-Policy"] = (
        "sandbox; default-src 'none'; img-src 'self'; media-src 'self'; style-src 'unsafe-inline'"
    )
    return response


@access.needs(Role.CURATOR)
def report(request: HttpRequest, served: ServedCollection, id: str) -> HttpResponse:
    served.check_is_settled()
    if not (re.fullmatch("[0-9]{14}", id) and (path := served.collection.harvests / id / "report.html").exists()):
        raise Http404
    return HttpResponse(
        path.read_bytes(), headers={"Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'"}
    )


@access.needs(Role.READER)
def replay(request: HttpRequest, served: ServedCollection) -> HttpResponse:
    url, time = request.GET.get("url", ""), request.GET.get("time", "")
    if not (
        url.startswith(("http://", "https://")) and re.fullmatch("[0-9]{0,14}", time)
    ) or served.withdrawals.hides_url(url):
        raise Http404
    check_gate(served)
    pywbs.program()
    return redirect(entrance_url(request, iri_to_uri(f"/{served.route}/{time and f'{time}/'}{url}")))


def to_replay(request: HttpRequest) -> HttpResponse:
    """Where replay sends someone who has come without its cookie, as from a bookmark."""
    return redirect(entrance_url(request, iri_to_uri(request.GET.get("to", "/"))))
