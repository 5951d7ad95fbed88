"""Random worlds on YouTube, Facebook and Instagram, where quotas run out and the URLs of files expire."""

from aiohttp import web
from socialcrawl_extractors.meta.sandbox import OWN_ID
from socialcrawl_extractors.youtube.sandbox import comment_id, video_id
from worlds import Trial

from socialcrawl.testing.spoilers import rewrite

CDNS = {"facebook": "scontent.xx.fbcdn.net", "instagram": "scontent.cdninstagram.com", "youtube": "i.ytimg.com"}
PLAYLIST = "PLOU2XLYxmsIKpaV8h0"


class FileTrial(Trial):
    platforms = sorted(CDNS)
    possible_troubles = (
        *("forbidden", "errors", "lost replies", "empty pages", "gone quiet", "outage", "stall", "limit"),
        *("our quota", "their quota", "expiry"),
    )
    endings = ("whole", "whole", "stop", "kill")
    web_hosts = (*Trial.web_hosts, *CDNS.values())

    def __init__(self, user, number, without=None):
        self.comments = []
        super().__init__(user, number, without)

    def _add_platform(self, platform):
        self.sandbox.parts[platform].page_size = self.draw.choice([5, 8, 20])
        anna, bo = (self.world.person(platform, name) for name in ("anna", "bo"))
        other = f"{platform} timeline bo"
        if platform == "youtube":
            other = self.draw.choice(["youtube search #klima", f"youtube playlist {PLAYLIST}"])
            self.sandbox.youtube.playlists[PLAYLIST] = bo, []
        self.lists += [(f"{platform} timeline anna", anna), (other, bo)]
        self._fill_last_lists()

    def _post(self, seed, author, ago, **details):
        draw, platform = self.draw, author.platform
        message = super()._post(seed, author, ago, **details)
        count = draw.choice([0, 1, 1, 3]) if platform != "youtube" else draw.choice([0, 1])
        message.images = [f"https://{CDNS[platform]}/vi/{message.serial}_{n}.jpg" for n in range(count)]
        if "playlist" in seed:
            listed = self.sandbox.youtube.playlists[PLAYLIST][1]
            listed.insert(draw.randint(0, len(listed)), message)
        if platform == "youtube" and draw.random() < 0.15:
            comment = self._comment(message)
            for _ in range(draw.choice([0, 2, 7])):
                self._comment(comment)
        return message

    def _comment(self, parent):
        self.comments.append(self.world.post(parent.author, f"said{len(self.world.messages)}", 0, reply_to=parent))
        return self.comments[-1]

    def _emptied(self, request, response):
        def empty(body):
            if "business_discovery" in body:
                body["business_discovery"].pop("media", None)
            elif request.path.endswith(("/posts", "/playlistItems", "/search", "/commentThreads")):
                return {"data": []} if "data" in body else {"kind": body["kind"], "items": []}
            return body

        return rewrite(response, empty)

    async def _intercept(self, request, answer):
        if "expiry" in self.troubles and "oe" in request.query:
            return web.Response(status=403, text="URL signature expired")
        return await super()._intercept(request, answer)

    def _start(self, *options, **settings):
        """Each run comes after the signatures of the one before have expired, and on a new day for the server."""
        youtube, few = self.sandbox.youtube, self.chances.choice([3, 9])
        youtube.used.clear()
        youtube.daily_units, youtube.daily_searches = (few, 2) if "their quota" in self.troubles else (10_000, 100)
        self.world.clock_offset += 120
        self.sandbox.facebook.lifetime = self.sandbox.instagram.lifetime = 100
        return super()._start(
            *options,
            instagram__account_id=OWN_ID,
            youtube__daily_units=few if "our quota" in self.troubles else "none",
            youtube__daily_searches=10_000,
            politeness__max_wait=3,
            **settings,
        )

    def missing(self):
        """A file counts under any signature."""
        posts, files = super().missing()
        records = self.user.records(series="web")
        whole = (r for r in records if b" 200 " in r.block[:20] and "WARC-Truncated" not in r.headers)
        return posts, files - {record.url.partition("?")[0] for record in whole}

    def gaps(self):
        return [gap | {"subject": gap["subject"].partition("?_nc")[0]} for gap in super().gaps()]

    def _awaited(self, message):
        """A search gives only an outline, and the call for the rest answers for its files and comments."""
        return f"youtube post {video_id(message)}" if message.author.platform == "youtube" else ""

    def _untold(self, files, gaps):
        told = {gap["subject"] for gap in gaps if not gap.get("minor")}
        excused = (m for m, _ in self.wanted if self._awaited(m) in told)
        return super()._untold(files, gaps) - {url for m in excused for url in (*m.images, *m.links)}

    def _missing_comments(self):
        held = set(self.user.texts())
        return [each for each in self.comments if each.text not in held and each.root.text in held]

    def check(self, run):
        super().check(run)
        told = {gap["subject"] for gap in self.gaps()}
        for comment in self._missing_comments():
            video = video_id(comment.root)
            threads = {f"youtube thread {video}", f"youtube thread {video}:{comment_id(comment.reply_to)}"}
            assert told & {*threads, self._awaited(comment.root)}, f"{comment.text} lost in silence: {self.history}"

    def _still_to_be_had(self):
        return [*super()._still_to_be_had(), *(comment.text for comment in self._missing_comments())]
