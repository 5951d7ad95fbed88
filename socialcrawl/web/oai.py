"""OAI-PMH 2.0, with Dublin Core for the collections that are listed."""

import json
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, QueryDict
from django.views.decorators.csrf import csrf_exempt
from lxml import etree
from lxml.builder import ElementMaker

from socialcrawl.util import times
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.web.models import Listing
from socialcrawl.web.served import ServedCollection, served_set

_OAI, _DC = "http://www.openarchives.org/OAI/2.0/", "http://purl.org/dc/elements/1.1/"
_OAI_DC, _DC_SCHEMA = f"{_OAI}oai_dc/", f"{_OAI}oai_dc.xsd"
_XSI = "http://www.w3.org/2001/XMLSchema-instance"
_LOCATION = f"{{{_XSI}}}schemaLocation"
_PREFIX = "oai_dc"
_LISTING = ({"metadataPrefix"}, {"from", "until", "set", "resumptionToken"})
# The arguments that each needs, and those that it may have.
_VERBS: dict[str, tuple[set[str], set[str]]] = {
    "Identify": (set(), set()),
    "ListMetadataFormats": (set(), {"identifier"}),
    "ListSets": (set(), {"resumptionToken"}),
    "GetRecord": ({"identifier", "metadataPrefix"}, set()),
    "ListIdentifiers": _LISTING,
    "ListRecords": _LISTING,
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SPEC = re.compile(r"[\w.!~*'()-]+(:[\w.!~*'()-]+)*", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\dZ)?", re.ASCII)
E = ElementMaker(namespace=_OAI, nsmap={None: _OAI, "xsi": _XSI})
_updating = threading.Lock()


class Refusal(Exception):
    def __init__(self, code: str, text: str) -> None:
        self.code, self.text = code, text


def _dublin_core(served: ServedCollection) -> list[tuple[str, str]]:
    about, settings = served.about, served.collection.settings()
    elements = [
        ("title", served.title),
        ("creator", about.curator),
        *(("subject", subject) for subject in about.subjects),
        ("description", about.description),
        ("date", served.collection.created[:10]),
        ("type", "Collection"),
        ("format", "application/warc"),
        ("identifier", served_set().config.url + served.url("collection")),
        *(("language", code) for code in settings.get("scope.lang", ())),
        *(("coverage", code.upper()) for code in settings.get("scope.country", ())),
        ("rights", about.rights),
    ]
    return [(name, _NOT_XML.sub("", text)) for name, text in elements if text]


def update_listings() -> None:
    """A record's datestamp is when the server first saw it as it is. A collection that cannot be read stays as it was."""
    with _updating:
        known, now = {each.identity: each for each in Listing.objects.all()}, times.iso(time.time())
        collections = served_set().collections
        current: dict[str, tuple[str, str]] = {}
        unread = {*served_set().unreadable}
        for name, served in collections.items():
            try:
                if served.about.listed:
                    current.setdefault(served.identity, (name, json.dumps(_dublin_core(served))))
            except (SocialcrawlError, OSError):
                unread.add(name)
        gone = {id: (old.collection, "") for id, old in known.items() if old.collection not in unread}
        for id, (name, elements) in (gone | current).items():
            if id not in known or known[id].elements != elements:
                Listing(identity=id, collection=name, datestamp=now, elements=elements).save()


def _identifier(listing: Listing) -> str:
    return f"oai:{served_set().config.oai.domain}:{listing.identity}"


def _header(listing: Listing) -> Any:
    return E.header(
        E.identifier(_identifier(listing)),
        E.datestamp(listing.datestamp),
        {} if listing.elements else {"status": "deleted"},
    )


def _record(listing: Listing) -> Any:
    if not listing.elements:
        return E.record(_header(listing))
    dc = etree.Element(f"{{{_OAI_DC}}}dc", {_LOCATION: f"{_OAI_DC} {_DC_SCHEMA}"}, {"oai_dc": _OAI_DC, "dc": _DC})
    for name, text in json.loads(listing.elements):
        etree.SubElement(dc, f"{{{_DC}}}{name}").text = text
    return E.record(_header(listing), E.metadata(dc))


def _checked(query: QueryDict) -> dict[str, str]:
    if len(verbs := query.getlist("verb")) != 1 or verbs[0] not in _VERBS:
        raise Refusal("badVerb", f"The verbs are {', '.join(_VERBS)}.")
    needed, optional = _VERBS[verbs[0]]
    given = query.keys() - {"verb"}
    is_whole = given == {"resumptionToken"} if "resumptionToken" in given else needed <= given
    if not (is_whole and given <= needed | optional) or any(len(query.getlist(name)) > 1 for name in given):
        raise Refusal("badArgument", "An argument is missing, repeated, or not one of this verb's.")
    arguments = {name: _NOT_XML.sub("", query.getlist(name)[0]) for name in query}
    if not all(_SPEC.fullmatch(arguments[name]) for name in ("metadataPrefix", "set") if name in arguments):
        raise Refusal("badArgument", "That is no name of a format or a set.")
    dates = [arguments[name] for name in ("from", "until") if name in arguments]
    if not all(map(_is_date, dates)) or len(set(map(len, dates))) > 1 or dates != sorted(dates):
        raise Refusal("badArgument", "from and until must be in order, and both days or both seconds in UTC.")
    return arguments


def _is_date(text: str) -> bool:
    with suppress(ValueError):
        times.seconds(text)
        return _DATE.fullmatch(text) is not None
    return False


def _identify(listings: list[Listing], base: str) -> Iterator[Any]:
    about = served_set().config.oai
    yield E.repositoryName(about.name)
    yield E.baseURL(base)
    yield E.protocolVersion("2.0")
    yield E.adminEmail(about.email or f"nobody@{about.domain}")
    yield E.earliestDatestamp(min((each.datestamp for each in listings), default=times.iso(0)))
    yield E.deletedRecord("persistent")
    yield E.granularity("YYYY-MM-DDThh:mm:ssZ")


def _content(arguments: dict[str, str], base: str) -> Iterator[Any]:
    verb, listings = arguments["verb"], list(Listing.objects.order_by("datestamp", "identity"))
    if "resumptionToken" in arguments:
        raise Refusal("badResumptionToken", "Lists are given whole, so there are no tokens.")
    if verb == "ListSets" or "set" in arguments:
        raise Refusal("noSetHierarchy", "There are no sets.")
    if "identifier" in arguments and not (
        listings := [each for each in listings if _identifier(each) == arguments["identifier"]]
    ):
        raise Refusal("idDoesNotExist", "There is no such record.")
    if arguments.get("metadataPrefix", _PREFIX) != _PREFIX:
        raise Refusal("cannotDisseminateFormat", f"The only format is {_PREFIX}.")
    if verb == "Identify":
        return _identify(listings, base)
    if verb == "ListMetadataFormats":
        return iter([E.metadataFormat(E.metadataPrefix(_PREFIX), E.schema(_DC_SCHEMA), E.metadataNamespace(_OAI_DC))])
    start, end = arguments.get("from", ""), arguments.get("until", "9")
    if not (listings := [each for each in listings if start <= each.datestamp and each.datestamp[: len(end)] <= end]):
        raise Refusal("noRecordsMatch", "No record matches.")
    return map(_header if verb == "ListIdentifiers" else _record, listings)


@login_not_required
@csrf_exempt
def endpoint(request: HttpRequest) -> HttpResponse:
    now, base = times.iso(time.time()), f"{served_set().config.url}{request.path}"  # before any datestamp that follows
    arguments: dict[str, str] = {}
    try:
        arguments = _checked(request.POST if request.method == "POST" else request.GET)
        update_listings()
        content = E(arguments["verb"], *_content(arguments, base))
    except Refusal as refusal:
        content = E.error(refusal.text, code=refusal.code)
    whole = E(
        "OAI-PMH", {_LOCATION: f"{_OAI} {_OAI}OAI-PMH.xsd"}, E.responseDate(now), E.request(base, arguments), content
    )
    return HttpResponse(etree.tostring(whole, encoding="UTF-8", xml_declaration=True), "text/xml; charset=utf-8")
