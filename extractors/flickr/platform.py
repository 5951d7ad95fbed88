"""Flickr's calls. Each page narrows the upload date, so the cap of 4,000 hits is never met."""

from typing import Any

from socialcrawl.plugin import (
    Account,
    Auth,
    Clock,
    Endpoint,
    Erased,
    NotFound,
    Page,
    Platform,
    Query,
    Quota,
    Ref,
    Refused,
    Reply,
    Stopped,
    Temporary,
    check_status,
    json_or_none,
    pruned,
    read_each,
    with_query,
)

from . import addresses
from .replies import Json, owner_of, read_account, read_photo

API = "https://api.flickr.com/services/rest/"
KEY = "FLICKR_API_KEY"
_BY_USERNAME = "username"  # a lookup's cursor; any other is the id that was found
_FILTERS = {"timeline": "user_id", "search": "text", "hashtag": "tags", "box": "bbox"}
_EXTRAS = (
    "description,date_upload,date_taken,owner_name,path_alias,icon_server,geo,tags,media,license,url_l,url_o,"
    "safety_level,count_faves,count_comments"
)
_MAX_HITS = 4000


class Flickr(Platform):
    name = addresses.NAME
    credentials = (KEY,)
    hosts = ("flickr.com",)
    quick_hosts = ("staticflickr.com", "flic.kr")
    quotas = (Quota(30, 30), Quota(3600, 3600))  # the first spreads the second over its hour
    undated_edits = True
    endpoints = {
        "timeline": Endpoint((2, 500), clock=Clock(), cuts_pages=True, of_account=True),
        "search": Endpoint((2, 500), clock=Clock(), cuts_pages=True),
        "hashtag": Endpoint((2, 500), clock=Clock(), cuts_pages=True),
        "box": Endpoint((2, 250), clock=Clock(), cuts_pages=True),
        "post": Endpoint(),
        "video": Endpoint(seed=False),
        "account": Endpoint(seed=False),
    }

    def recognise(self, text: str) -> Ref | None:
        return addresses.recognise(text)

    def seed(self, kind: str, value: str) -> Ref:
        return addresses.seed(kind, value)

    def web_url(self, ref: Ref) -> str:
        return addresses.web_url(ref)

    def recheck(self, account: Account) -> str:
        return account.id

    def queue(self, kind: str, value: str) -> str:
        return "api"

    def authorize(self, query: Query, url: str) -> Auth:
        return Auth(params={"api_key": self.env[KEY].strip()})

    def request(self, query: Query) -> str:
        method, params = self._call(query)
        return with_query(API, {"method": f"flickr.{method}", **params, "format": "json", "nojsoncallback": 1})

    def _call(self, query: Query) -> tuple[str, dict[str, Any]]:
        if query.kind in ("post", "video"):
            return "photos.getInfo" if query.kind == "post" else "photos.getSizes", {"photo_id": query.value}
        if query.kind == "account":
            if query.cursor == _BY_USERNAME:
                return "people.findByUsername", {"username": query.value}
            if query.cursor or addresses.USER_ID.fullmatch(query.value):
                return "people.getInfo", {"user_id": query.cursor or query.value}
            return "urls.lookupUser", {"url": self.web_url(Ref(self.name, "timeline", query.value))}
        return "photos.search", {
            _FILTERS[query.kind]: query.value,
            "sort": "date-posted-desc",
            "per_page": query.size,
            "page": query.cursor,
            # Always sent: without a date, a box search covers only the last 12 hours.
            "min_upload_date": (query.after or 0) + 1,
            "max_upload_date": query.before and query.before - 1,
            "extras": _EXTRAS,
        }

    def erase(self, reply: Reply, erased: Erased) -> bytes:
        def change(value: Json) -> Json | None:
            if "owner" in value:
                return None if erased.post(value.get("id")) else value
            return None if "username" in value and erased.account(value.get("nsid") or value.get("id")) else value

        return pruned(reply.body, change)

    def parse(self, query: Query, reply: Reply) -> Page:
        check_status(reply)
        body = json_or_none(reply)
        if not isinstance(body, dict) or "stat" not in body:
            raise Temporary("the reply is not a page of the API")
        if body["stat"] != "ok":
            return self._refused(query, body)
        if "user" in body:
            return Page(cursor=body["user"]["id"])
        if "person" in body:
            account = read_account(body["person"])
            return Page(accounts=[account], members=[account.id])
        if "sizes" in body:
            videos = [
                size for size in body["sizes"]["size"] if size.get("media") == "video" and "/play/" in size["source"]
            ]
            best = sorted(videos, key=lambda size: int(size.get("height") or 0))[-1:]
            return Page(refs=[Ref("web", "page", best[0]["source"])]) if best else Page(missing={query.value: ""})
        listing = body.get("photos") or {"photo": [body["photo"]]}
        page = Page()
        page.posts = read_each(listing["photo"], read_photo, page.problems)
        page.accounts = list({str(owner.id): owner for owner in read_each(listing["photo"], owner_of, [])}.values())
        number = int(query.cursor or 1)
        page.more = number < int(listing.get("pages") or 0)
        if page.more and len({post.position for post in page.posts}) <= 1 and number * query.size < _MAX_HITS:
            page.cursor = str(number + 1)  # a whole page from one second: the date cannot be narrowed
        return page

    def _refused(self, query: Query, body: Json) -> Page:
        code, message = int(body.get("code") or 0), str(body.get("message", ""))
        if code in (98, 100):
            raise Stopped(f"Flickr refused the key; check {KEY}, then run again")
        if code in (0, 10, 105, 106, 201):
            raise Temporary(f"Flickr error {code}: {message}")
        if query.kind == "account" and not query.cursor and not addresses.USER_ID.fullmatch(query.value):
            return Page(cursor=_BY_USERNAME)
        if "not found" in message.lower() or "unknown user" in message.lower():
            raise NotFound
        raise Refused(message)
