"""Business discovery. It takes names only, and its paging has cursors but no `next`."""

from aiohttp import web

from socialcrawl.sandbox import Json, Message, Person, reply

from .graph import GRAPH, Field, GraphPart, cursor_of, date, only, refusal

OWN_ID = "17841406338770000"  # the caller's account


def post_url(message: Message) -> str:
    return f"https://www.instagram.com/p/CSr7_G{message.serial:05}/"


class InstagramSandbox(GraphPart):
    """A video with a `licence` has licensed music, and so no file."""

    name = "instagram"
    cdn = "scontent.cdninstagram.com"
    hosts = (GRAPH, cdn)
    order = 70

    @staticmethod
    def person_id(serial: int) -> str:
        return str(17841407000000000 + serial)

    def takes(self, request: web.Request) -> bool:
        return request.host == self.cdn or (request.host == GRAPH and "business_discovery" in request.query_string)

    async def answer(self, request: web.Request) -> web.StreamResponse:
        path, fields = self.admit(request)
        if path != [OWN_ID]:
            raise refusal(100, f"Unsupported get request. Object with ID '{path[0]}' does not exist", 33)
        if not self.is_reviewed:
            raise refusal(10, "(#10) Application does not have permission for this action")
        asked = fields["business_discovery"]
        name = asked.modifiers["username"]
        person = self.world.find(self.name, name)
        if person is None or person.state != "active" or person.id == name:
            raise refusal(110, "Invalid user id", 2207013)
        account = self._account(person) | {"media": self._media(person, asked.inner.get("media", Field()))}
        return reply(only({"business_discovery": account, "id": OWN_ID}, fields))

    def _account(self, person: Person) -> Json:
        return {
            "id": person.id,
            "username": person.handle,
            "name": person.name,
            "biography": person.description,
            "profile_picture_url": self.signed(person.avatar),
            "followers_count": len(person.followers),
            "media_count": len(self.own_posts(person)),
        }

    def _media(self, person: Person, asked: Field) -> Json | None:
        after, limit = asked.modifiers.get("after", ""), asked.modifiers.get("limit", "25")
        page, has_more = self.page_of(self.own_posts(person), after, limit)
        if not page:
            return None
        cursors = ({"before": cursor_of(page[0])} if after else {}) | (
            {"after": cursor_of(page[-1])} if has_more else {}
        )
        return {"data": [*map(self._post, page)]} | ({"paging": {"cursors": cursors}} if cursors else {})

    def _post(self, message: Message) -> Json:
        files: list[Json] = [{"media_type": "IMAGE", "media_url": self.signed(url)} for url in message.images]
        if message.video:
            cover = self.signed(f"https://{self.cdn}/v/cover{message.serial}.jpg")
            source = None if message.licence else self.signed(message.video)
            files.append({"media_type": "VIDEO", "media_url": source, "thumbnail_url": cover})
        files = files or [
            {"media_type": "IMAGE", "media_url": self.signed(f"https://{self.cdn}/v/{message.serial}.jpg")}
        ]
        names = [*(f"#{tag}" for tag in message.tags), *(f"@{each.handle}" for each in message.mentions)]
        return {
            "id": str(17885100000000000 + message.serial),
            "caption": " ".join([message.text, *message.links, *names]),
            "permalink": post_url(message),
            "timestamp": date(message.time),
            "like_count": message.likes,
            "comments_count": message.reply_count,
            **files[0],
            **({"media_type": "CAROUSEL_ALBUM", "children": {"data": files}} if len(files) > 1 else {}),
        }
