"""Pages and their posts. `paging.next` holds the token, and links go through l.facebook.com."""

from collections import Counter
from urllib.parse import quote

from aiohttp import web

from socialcrawl.sandbox import Json, Message, Person, reply

from .graph import GRAPH, GraphPart, cursor_of, date, only, refusal

_NO_OBJECT = (
    "Unsupported get request. Object with ID '{}' does not exist, cannot be loaded due to missing permissions,"
    " or does not support this operation."
)
_NO_PERMISSION = (
    "(#100) Object does not exist, cannot be loaded due to missing permission or reviewable feature, or does not support"
    " this operation. This endpoint requires the 'pages_read_engagement' permission or the 'Page Public Content Access'"
)


def post_id(message: Message) -> str:
    return f"{message.author.id}_{10158000000000000 + message.serial}"


def post_url(message: Message) -> str:
    return f"https://www.facebook.com/{post_id(message).replace('_', '/posts/')}/"


class FacebookSandbox(GraphPart):
    name = "facebook"
    cdn = "scontent.xx.fbcdn.net"
    hosts = (GRAPH, cdn)
    order = 80
    most_of_a_year = 600
    gives_videos = True

    @staticmethod
    def person_id(serial: int) -> str:
        return str(19292868000 + serial)

    async def answer(self, request: web.Request) -> web.StreamResponse:
        (node, *edge), fields = self.admit(request)
        if not self.is_reviewed:
            raise refusal(100, _NO_PERMISSION)
        person = self.world.find(self.name, node.partition("_")[0])
        if person and person.state == "protected" and not node.isdecimal():
            raise refusal(803, f"(#803) Cannot query users by their username ({node})")
        if person and person.state == "active":
            if edge == ["posts"]:
                return reply(only(self._posts(request, person), fields))
            if "_" not in node and not edge:
                return reply(only(self._page(person), fields))
            for message in self.own_posts(person):
                if post_id(message) == node:
                    return reply(only(self._post(message), fields))
        raise refusal(100, _NO_OBJECT.format(node), 33)

    def _page(self, person: Person) -> Json:
        return {
            "id": person.id,
            "name": person.name,
            "username": person.handle,
            "about": person.description,
            "link": f"https://www.facebook.com/{person.handle}/",
            "location": {"city": person.location} if person.location else None,
            "followers_count": len(person.followers),
            "picture": {"data": {"is_silhouette": False, "url": self.signed(person.avatar)}},
        }

    def _posts(self, request: web.Request, person: Person) -> Json:
        query, years = request.query, Counter[str]()
        since, until = int(query.get("since", 0)), int(query.get("until", 1 << 40))
        ranked = set()
        for message in sorted(self.own_posts(person), key=lambda message: -message.likes):
            years[year := date(message.time)[:4]] += 1
            if years[year] <= self.most_of_a_year:
                ranked.add(message)
        listed = [each for each in self.own_posts(person) if each in ranked and since <= int(each.time) <= until]
        page, has_more = self.page_of(listed, query.get("after", ""), query.get("limit", "25"))
        if not page:
            return {"data": []}
        paging: Json = {"cursors": {"before": cursor_of(page[0]), "after": cursor_of(page[-1])}}
        if has_more:
            onward = {**query, "after": cursor_of(page[-1])}
            paging["next"] = f"https://{GRAPH}{request.path}?" + "&".join(f"{n}={quote(v)}" for n, v in onward.items())
        return {"data": [*map(self._post, page)], "paging": paging}

    def _attachments(self, message: Message) -> list[Json]:
        own = {"url": post_url(message), "unshimmed_url": post_url(message)}
        photos = [own | {"type": "photo", "media": {"image": {"src": self.signed(url)}}} for url in message.images]
        found = [photos[0] | {"type": "album", "subattachments": {"data": photos}}] if len(photos) > 1 else photos
        if message.video:
            source = {"source": self.signed(message.video)} if self.gives_videos else {}
            found.append(own | {"type": "video_autoplay", "media": source})
        for url in message.links[:1]:
            shim = f"https://l.facebook.com/l.php?u={quote(url, safe='')}&h=AT{next(self._signatures)}"
            found.append({"type": "share", "title": message.link_title, "url": shim, "unshimmed_url": url})
        return found

    def _post(self, message: Message) -> Json:
        author, attachments = message.author, self._attachments(message)
        tags = [
            {"id": each.id, "name": each.name, "type": "page", "offset": 0, "length": 1} for each in message.mentions
        ]
        return {
            "id": post_id(message),
            "from": {"id": author.id, "name": author.name, "username": author.handle},
            "message": " ".join([message.text, *message.links[1:], *(f"#{tag}" for tag in message.tags)]),
            "message_tags": tags,
            "created_time": date(message.time),
            "updated_time": date(max([message.edited or message.time, *(each.time for each in message.replies)])),
            "permalink_url": post_url(message),
            "full_picture": self.signed(message.images[0]) if message.images else None,
            "attachments": {"data": attachments} if attachments else None,
            "reactions": {"data": [], "summary": {"total_count": message.likes}},
            "comments": {"data": [], "summary": {"total_count": message.reply_count}},
        }
