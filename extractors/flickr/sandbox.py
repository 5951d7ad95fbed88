"""Flickr's part of the sandbox: the REST API, with its errors under HTTP 200 and its cap of 4,000 hits."""

import zlib
from collections.abc import Mapping
from html import escape

from aiohttp import web

from socialcrawl.sandbox import (
    DemoShare,
    Json,
    Message,
    Part,
    Person,
    Refusal,
    reply,
)

KEY = "sandbox-flickr-api-key"
PHOTOS = "live.staticflickr.com"
# In the order of their ids.
_LICENCES = (
    "All Rights Reserved",
    *(f"CC {terms} 2.0" for terms in ("BY-NC-SA", "BY-NC", "BY-NC-ND", "BY", "BY-SA", "BY-ND")),
    *("No known copyright restrictions", "United States Government Work", "CC0 1.0", "Public Domain Mark"),
    *(f"CC {terms} 4.0" for terms in ("BY", "BY-SA", "BY-ND", "BY-NC", "BY-NC-SA", "BY-NC-ND")),
)


def failure(code: int, message: str) -> Refusal:
    return Refusal(200, {"stat": "fail", "code": code, "message": message})


def _icon_server(person: Person) -> str:
    """A reply has no URL of the avatar, only the server that it is on."""
    return str(1 + zlib.crc32(person.picture.encode()) % 9999) if person.picture else "0"


def photo(message: Message) -> Json:
    links = "".join(f'<a href="{escape(url)}">link</a>' for url in message.links)
    longitude, latitude = message.point or (0, 0)
    return {
        "id": str(50_000_000 + message.serial),
        "owner": message.author.id,
        "ownername": message.author.name,
        "pathalias": message.author.handle,
        "iconserver": _icon_server(message.author),
        "license": str(_LICENCES.index(message.licence) if message.licence else 0),
        "secret": "0a1b2c",
        "server": "65535",
        "title": message.text,
        "description": {"_content": links},
        "dateupload": str(int(message.time)),
        "tags": " ".join(message.tags),
        "longitude": str(longitude),
        "latitude": str(latitude),
        "media": "video" if message.video else "photo",
    } | ({"url_l": message.images[0]} if message.images else {})


def _listed(message: Message, extras: list[str]) -> Json:
    more = {"safety_level": int(message.sensitive), "count_faves": message.likes, "count_comments": message.reply_count}
    return photo(message) | {name: str(value) for name, value in more.items() if name in extras}


def _profile(person: Person) -> Json:
    return {
        "nsid": person.id,
        "path_alias": person.handle,
        "username": {"_content": person.name},
        "location": {"_content": person.location},
        "iconserver": _icon_server(person),
    }


class FlickrSandbox(Part):
    name = "flickr"
    hosts = ("api.flickr.com", PHOTOS)
    environment = {"FLICKR_API_KEY": KEY}
    demo = DemoShare(seeds=("https://www.flickr.com/photos/havnefoto/",), album=True)
    order = 50
    calls, seconds, retry_after = 3600, 3600, True

    @staticmethod
    def person_id(serial: int) -> str:
        return f"{serial}@N07"

    def robots_txt(self, host: str) -> str:
        return "User-agent: *\nDisallow: /\n" if host == "www.flickr.com" else ""  # where its videos are

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if request.host != PHOTOS:
            return await super().handle(request)
        if request.path == "/robots.txt":
            return web.Response(status=404)
        return web.Response(body=request.path.encode(), content_type="image/jpeg")

    async def answer(self, request: web.Request) -> web.StreamResponse:
        if request.query.get("api_key") != KEY:
            raise failure(100, "Invalid API Key (Key not found)")
        return reply(self._call(request.query) | {"stat": "ok"})

    def _person(self, name: str) -> Person:
        person = self.world.find("flickr", name)
        if person is None or person.state != "active":
            raise failure(1, "User not found")
        return person

    def _call(self, query: Mapping[str, str]) -> Json:
        match query["method"].removeprefix("flickr."):
            case "urls.lookupUser":
                return {"user": {"id": self._person(query["url"].rstrip("/").rpartition("/")[2]).id}}
            case "people.findByUsername":
                named = (person.id for person in self.world.people if person.name.lower() == query["username"].lower())
                return {"user": {"id": self._person(next(named, "")).id}}
            case "people.getInfo":
                person = self._person(query["user_id"])
                about = {"description": {"_content": escape(person.description)}}
                return {
                    "person": _profile(person) | about | {"photos": {"count": {"_content": self.world.count(person)}}}
                }
            case "photos.search":
                return {"photos": self._search(query)}
            case "photos.getInfo" | "photos.getSizes" as method:
                message = self.world.by_serial(int(query["photo_id"]) - 50_000_000)
                if message is None or not message.visible:
                    raise failure(1, "Photo not found")
                if method == "photos.getSizes":
                    return {"sizes": {"size": [{"media": "video", "height": "720", "source": message.video}]}}
                more = {"owner": _profile(message.author), "comments": {"_content": str(message.reply_count)}}
                return {"photo": _listed(message, ["safety_level"]) | more}
        raise failure(112, "Method not found")

    def _search(self, query: Mapping[str, str]) -> Json:
        if "user_id" in query:
            found = self.world.posts("flickr", self._person(query["user_id"]))
        elif "bbox" in query:
            west, south, east, north = map(float, query["bbox"].split(","))
            found = [
                m
                for m in self.world.posts("flickr")
                if m.point and west <= m.point[0] <= east and south <= m.point[1] <= north
            ]
        else:
            found = self.world.search("flickr", query.get("text") or f"#{query['tags']}")
        earliest = int(query.get("min_upload_date", self.world.now() - 12 * 3600 if "bbox" in query else 0))
        found = [m for m in found if earliest <= int(m.time) <= int(query.get("max_upload_date", 1 << 40))]
        size = min(int(query.get("per_page", 100)), 250 if "bbox" in query else 500, self.page_size)
        number = int(query.get("page", 1))
        start = min(number - 1, 3999 // size) * size  # later pages repeat
        listing = {"page": number, "pages": -(-len(found) // size), "perpage": size, "total": str(len(found))}
        extras = query.get("extras", "").split(",")
        return listing | {"photo": [_listed(message, extras) for message in found[start : start + size]]}
