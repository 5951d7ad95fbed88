"""TikTok has no calls here: its posts are only imported, and its addresses are crawled as pages."""

from typing import Any
from urllib.parse import quote

from socialcrawl.plugin import Account, Media, Mention, Page, Platform, Post, Query, Ref, Reply, iso

from .values import count

NAME = "tiktok"
Json = dict[str, Any]


def _profile_url(handle: str) -> str:
    return f"https://www.tiktok.com/@{quote(handle, safe='')}"


class TikTok(Platform):
    name = NAME
    endpoints = {}

    def recognise(self, text: str) -> Ref | None:
        return None

    def request(self, query: Query) -> str:
        raise ValueError("TikTok has no calls")

    def parse(self, query: Query, reply: Reply) -> Page:
        raise ValueError("TikTok has no calls")

    def web_url(self, ref: Ref) -> str:
        return _profile_url(ref.value) if ref.kind == "timeline" else ""


def read_video(item: Json) -> Page:
    """As TikTok's own site has it."""
    author, counts, video = item["author"], item.get("authorStats") or {}, item.get("video") or {}
    account = Account(str(author["id"]), author["uniqueId"], _profile_url(author["uniqueId"]))
    account.name, account.description = author.get("nickname") or "", author.get("signature") or ""
    account.avatar, account.post_count = author.get("avatarLarger") or "", count(counts.get("videoCount"))
    account.follower_count, account.following_count = (
        count(counts.get("followerCount")),
        count(counts.get("followingCount")),
    )

    id, slides = str(item["id"]), (item.get("imagePost") or {}).get("images") or ()
    url = f"{account.url}/{'photo' if slides else 'video'}/{quote(id, safe='')}"
    post = Post(id, url, account.handle, account.id, iso(int(item["createTime"])), item.get("desc") or "")
    extras, stats = item.get("textExtra") or (), item.get("stats") or {}
    tags = (
        *(each.get("hashtagName") for each in extras),
        *(each.get("title") for each in item.get("challenges") or ()),
    )
    post.tags = list({tag.lower(): tag for tag in tags if tag}.values())
    post.mentions = [Mention(e["userUniqueId"], str(e.get("userId") or "")) for e in extras if e.get("userUniqueId")]
    post.lang, post.country = (item.get("textLanguage") or "").removeprefix("un"), item.get("locationCreated") or ""
    post.like_count, post.reply_count = count(stats.get("diggCount")), count(stats.get("commentCount"))
    post.repost_count = count(stats.get("shareCount"))
    written = " ".join(
        text for sticker in item.get("stickersOnItem") or () for text in sticker.get("stickerText") or ()
    )
    images = [slide["imageURL"]["urlList"][0] for slide in slides] or [video.get("cover")]
    post.media = [Media(url, "image", written) for url in images if url]
    post.media += [Media(video["playAddr"], "video")] if video.get("playAddr") else []
    return Page([post], accounts=[account])
