"""The made-up world behind fixtures/format-1-losses.tar.gz. Any change to `Losses` needs a new fixture."""

from pathlib import Path

from aiohttp import web
from format_1 import FIRST, HOUR

FIXTURE = Path(__file__).parent / "fixtures/format-1-losses.tar.gz"
SEEDS = "@anna\n@dorte@social.example\ntumblr tag klima\n"
SINCE = "2025-03-01"
FORBIDDEN, DOWN, WALL = "https://pics.example/a.svg", "https://avis.example/down", "https://wall.example/a"


async def cookie_wall(request, answer):
    if str(request.url) == WALL and "consent" not in request.cookies:
        return web.Response(status=302, headers={"Location": WALL, "Set-Cookie": "consent=1"})
    return await answer()


class Losses:
    def __init__(self, world):
        def post(author, text, hours, **details):
            message = world.post(author, text, **details)
            message.time = float(FIRST - hours * HOUR)
            return message

        anna, self.eva = world.person("x", "anna"), world.person("x", "eva")
        post(anna, "history", 2000)
        post(anna, "mention", 5, mentions=[self.eva])
        post(self.eva, "discovered", 5)
        links = [world.page(DOWN, "<p>down"), world.page(WALL, "<p>wall")]
        post(world.person("mastodon", "dorte@social.example"), "media", 5, images=[FORBIDDEN], links=links)
        late = world.person("tumblr", "late")  # whom only the tag's later pages lead to
        first = world.person("tumblr", "first")
        tagged = [post(first if n < 20 else late, f"tag{n:02}", 1 + n, tags=["klima"]) for n in reversed(range(60))]
        tagged[-5].dated = FIRST - 200 * HOUR
