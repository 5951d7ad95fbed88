"""Reads Flickr's photos and people. Numbers may be strings, and text may be wrapped."""

from typing import Any

from socialcrawl.plugin import Account, Media, Post, PostLink, Ref, iso

from ..markup import read_markup
from ..values import count

Json = dict[str, Any]
_PROFILE = {"name": "username", "description": "description", "location": "location", "avatar": "iconserver"}
# By the ids of flickr.photos.licenses.getInfo.
_LICENCES = {
    "0": "All Rights Reserved",
    "1": "CC BY-NC-SA 2.0",
    "2": "CC BY-NC 2.0",
    "3": "CC BY-NC-ND 2.0",
    "4": "CC BY 2.0",
    "5": "CC BY-SA 2.0",
    "6": "CC BY-ND 2.0",
    "7": "No known copyright restrictions",
    "8": "United States Government Work",
    "9": "CC0 1.0",
    "10": "Public Domain Mark",
    "11": "CC BY 4.0",
    "12": "CC BY-SA 4.0",
    "13": "CC BY-ND 4.0",
    "14": "CC BY-NC 4.0",
    "15": "CC BY-NC-SA 4.0",
    "16": "CC BY-NC-ND 4.0",
}


def text_of(value: Any) -> str:
    return str((value.get("_content") if isinstance(value, dict) else value) or "")


def _number(value: Any) -> int | None:
    return count(value.get("_content") if isinstance(value, dict) else value)


def read_account(person: Json, whole: bool = True) -> Account:
    """A photo's owner is not `whole`."""
    id = person.get("nsid") or person["id"]
    handle = person.get("path_alias") or id
    icons = person.get("iconserver")
    return Account(
        id=id,
        handle=handle,
        url=f"https://www.flickr.com/photos/{handle}/",
        name=text_of(person.get("username")),
        description=read_markup(text_of(person.get("description"))).text,
        location=text_of(person.get("location")),
        avatar=f"https://live.staticflickr.com/{icons}/buddyicons/{id}.jpg" if icons and int(icons) else "",
        locator=id,
        post_count=_number((person.get("photos") or {}).get("count")),
        sent=tuple(name for name, key in _PROFILE.items() if whole and key in person),
    )


def owner_of(photo: Json) -> Account:
    if isinstance(photo["owner"], dict):
        return read_account(photo["owner"], whole=False)
    names = {"path_alias": photo.get("pathalias"), "username": photo.get("ownername")}
    return read_account({"id": photo["owner"], "iconserver": photo.get("iconserver"), **names}, whole=False)


def read_photo(photo: Json) -> Post:
    """From a list, with its extras, or from getInfo."""
    owner, id = owner_of(photo), str(photo["id"])
    description, title = read_markup(text_of(photo.get("description"))), text_of(photo.get("title"))
    post = Post(id, f"{owner.url}{id}/", owner.handle, owner.id, text=f"{title}\n{description.text}".strip())
    if uploaded := photo.get("dateupload") or photo.get("dateuploaded"):
        post.position, post.created_at = int(uploaded), iso(int(uploaded))
    post.links = [PostLink(url) for url in description.links]
    tags = photo.get("tags") or ""
    post.tags = tags.split() if isinstance(tags, str) else [text_of(tag) for tag in tags["tag"]]
    start = f"https://live.staticflickr.com/{photo['server']}/{id}"
    large, original = photo.get("url_l") or f"{start}_{photo['secret']}_b.jpg", photo.get("url_o")
    if not original and photo.get("originalsecret"):
        original = f"{start}_{photo['originalsecret']}_o.{photo.get('originalformat') or 'jpg'}"
    # Free accounts' originals cannot be downloaded.
    post.media = [Media(original, "image", title, large) if original else Media(large, "image", title)]
    if photo.get("media") == "video":
        post.needs = [Ref("flickr", "video", id)]
    if (licence := _number(photo.get("license"))) is not None:
        post.licence = _LICENCES.get(str(licence), f"Flickr licence {licence}")
    post.sensitive = bool(_number(photo.get("safety_level")))  # 0 is safe, 1 moderate and 2 restricted
    post.like_count = _number(photo.get("count_faves"))
    post.reply_count = _number(photo.get("count_comments", photo.get("comments")))
    where = photo.get("location") or photo
    point = float(where.get("longitude") or 0), float(where.get("latitude") or 0)
    post.point = point if any(point) else None
    return post
