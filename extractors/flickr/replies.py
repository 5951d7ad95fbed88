"""Reads Flickr's photos and people. Numbers may be strings, and text may be wrapped."""

from typing import Any

from socialcrawl.plugin import Account, Media, Post, PostLink, Ref, iso

from ..markup import read_markup

Json = dict[str, Any]


def text_of(value: Any) -> str:
    return str((value.get("_content") if isinstance(value, dict) else value) or "")


def read_account(person: Json) -> Account:
    id = person.get("nsid") or person["id"]
    handle = person.get("path_alias") or id
    icons, count = person.get("iconserver"), text_of((person.get("photos") or {}).get("count"))
    return Account(
        id=id,
        handle=handle,
        url=f"https://www.flickr.com/photos/{handle}/",
        name=text_of(person.get("username")),
        description=read_markup(text_of(person.get("description"))).text,
        location=text_of(person.get("location")),
        avatar=f"https://live.staticflickr.com/{icons}/buddyicons/{id}.jpg" if icons and int(icons) else "",
        locator=id,
        post_count=int(count) if count.isdecimal() else None,
    )


def owner_of(photo: Json) -> Account:
    if isinstance(photo["owner"], dict):
        return read_account(photo["owner"])
    names = {"path_alias": photo.get("pathalias"), "username": photo.get("ownername")}
    return read_account({"id": photo["owner"], "iconserver": photo.get("iconserver"), **names})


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
    where = photo.get("location") or photo
    point = float(where.get("longitude") or 0), float(where.get("latitude") or 0)
    post.point = point if any(point) else None
    return post
