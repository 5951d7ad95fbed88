"""Made-up files in the forms of other tools. PRIVATE marks all that must reach no output."""

import gzip
import hashlib
import io
import json
import tarfile
import zipfile
from datetime import datetime

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

PRIVATE = "PRIVATEMARK"
PUBLIC = "https://www.w3.org/ns/activitystreams#Public"
ANNA = "https://social.example/users/anna"


def user(id=5, name="anna", **more):
    return {"id": id, "id_str": str(id), "screen_name": name, "name": name.title(), "protected": False} | more


def status(id, text, author=None, date="2015-04-23T15:56:28", **more):
    """A post of API v1.1."""
    created = datetime.fromisoformat(date).strftime("%a %b %d %H:%M:%S +0000 %Y")
    return {"id": id, "id_str": str(id), "created_at": created, "text": text, "user": author or user()} | more


def photo(name, **more):
    url = f"https://pbs.twimg.com/media/{name}.jpg"
    return {"id_str": name, "type": "photo", "media_url_https": url, "url": f"https://t.co/{name}"} | more


def lines(*values):
    return b"".join(json.dumps(value).encode() + b"\n" for value in values)


def save(path, files):
    """As a zip, a tar.gz or a folder, by its name."""
    files = {name: data if isinstance(data, bytes) else json.dumps(data).encode() for name, data in files.items()}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    elif path.suffix == ".gz":
        with tarfile.open(path, "w:gz") as archive:
            for name, data in files.items():
                info = tarfile.TarInfo(name)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    else:
        for name, data in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(data)
    return path


def _script(name, items):
    return f"window.YTD.{name}.part0 = {json.dumps(items, indent=2)}".encode()


def tweet(id, text, date="2021-03-01T10:00:00", **more):
    own = {key: value for key, value in status(id, text, date=date).items() if key not in ("user", "text")}
    return {"tweet": own | {"id": str(id), "full_text": text, "truncated": False, "favorite_count": "3"} | more}


def note(text, date="2021-03-01T10:00:00"):
    return {"noteTweet": {"noteTweetId": "9", "createdAt": f"{date}.000Z", "core": {"text": text, "urls": []}}}


def x_download(tweets, notes=(), media=(), count=None):
    account = {"accountId": "5", "username": "anna", "accountDisplayName": "Anna"}
    profile = {"description": {"bio": "Mayor"}, "avatarMediaUrl": "https://pbs.twimg.com/profile_images/1/face.jpg"}
    manifest = {
        "userInfo": {"accountId": "5", "userName": "anna", "displayName": "Anna"},
        "archiveInfo": {"generationDate": "2024-11-24T09:00:00.000Z", "isPartialArchive": False},
        "dataTypes": {"tweets": {"files": [{"fileName": "data/tweets.js", "count": str(count or len(tweets))}]}},
    }
    unread = ("direct-messages", "deleted-tweets", "deleted-note-tweet", "like", "community-tweet", "tweet-headers")
    return {
        "Your archive.html": PRIVATE.encode(),
        "data/manifest.js": b"window.__THAR_CONFIG = " + json.dumps(manifest).encode(),
        "data/account.js": _script("account", [{"account": account | {"email": f"{PRIVATE}@example.org"}}]),
        "data/profile.js": _script("profile", [{"profile": profile}]),
        "data/profile_media/5-face.jpg": b"the face",
        "data/tweets.js": _script("tweets", tweets),
        "data/note-tweet.js": _script("note_tweet", list(notes)),
        f"data/direct_messages_media/7-{PRIVATE}.jpg": PRIVATE.encode(),
        **{f"data/{name}.js": _script("other", [tweet(70, PRIVATE)]) for name in unread},
        **{f"data/tweets_media/{name}": data for name, data in dict(media).items()},
    }


def toot(id, text, to=(PUBLIC,), cc=(), file="", **more):
    addressed = {"to": list(to), "cc": list(cc), "published": f"2023-04-{id:02}T10:00:00Z"}
    attached = [{"type": "Document", "mediaType": "image/png", "url": file, "name": "A ferry"}] if file else []
    content = {"id": f"{ANNA}/statuses/{id}", "type": "Note", "url": f"https://social.example/@anna/{id}"}
    content |= {"content": f"<p>{text}</p>", "contentMap": {"da": text}, "attachment": attached, "tag": []}
    return {"id": f"{ANNA}/statuses/{id}/activity", "type": "Create", "actor": ANNA, **addressed} | {
        "object": content | addressed | more
    }


def mastodon_export(items, media=()):
    context = {"@context": "https://www.w3.org/ns/activitystreams"}
    actor = {"id": ANNA, "url": "https://social.example/@anna", "preferredUsername": "anna", "name": "Anna"}
    return {
        "outbox.json": context | {"totalItems": 99, "orderedItems": items},
        "actor.json": context | actor | {"icon": {"url": "avatar.png"}},
        "avatar.png": b"the face",
        "likes.json": {"orderedItems": [f"https://other.example/{PRIVATE}"]},
        "bookmarks.json": {"orderedItems": [f"https://other.example/{PRIVATE}"]},
        **dict(media),
    }


def seen(item, site="twitter.com"):
    """A line of Zeeschuimer."""
    return {
        "item_id": item.get("rest_id") or item.get("id"),
        "timestamp_collected": 1697110676723,
        "source_platform": site,
        "source_platform_url": f"https://{site}/{PRIVATE}/likes",
        "source_url": f"https://{site}/api/?msToken={PRIVATE}",
        "user_agent": PRIVATE,
        "data": item,
    }


def site_post(id, text, name="anna", user_id=5, protected=False, legacy=(), **more):
    own = {key: value for key, value in status(id, text).items() if key not in ("user", "text", "id")}
    author = {
        "rest_id": str(user_id),
        "core": {"screen_name": name, "name": name},
        "privacy": {"protected": protected},
        "legacy": {"description": "Mayor", "following": True},
        "relationship_perspectives": {"following": True, "some_new_field": PRIVATE},
    }
    own |= {"full_text": text, "favorited": True, "bookmarked": True, **dict(legacy)}
    return {"rest_id": str(id), "core": {"user_results": {"result": author}}, "legacy": own, "new": PRIVATE} | more


def video(id, text, author=(), **more):
    return {
        "id": str(id),
        "desc": text,
        "createTime": 1697101549,
        "author": {"id": "8", "uniqueId": "anna", "nickname": "Anna", "relation": PRIVATE, **dict(author)},
        "video": {"cover": "https://pics.example/cover.jpg"},
        "textExtra": [{"hashtagName": "havn"}],
        "digged": PRIVATE,
    } | more


def sfm_warc(*replies):
    """Each reply is a URL, a body, and perhaps a status."""
    out = io.BytesIO()
    writer = WARCWriter(out)
    writer.write_record(writer.create_warcinfo_record("a.warc.gz", {"software": "warcprox 1.4"}))
    for url, body, *code in replies:
        packed = gzip.compress(body if isinstance(body, bytes) else json.dumps(body).encode())
        chunked = b"%x\r\n%b\r\n0\r\n\r\n" % (len(packed), packed)
        headers = [("Content-Encoding", "gzip"), ("Transfer-Encoding", "chunked"), ("Set-Cookie", f"guest={PRIVATE}")]
        reply = StatusAndHeaders(f"{code[0] if code else 200} OK", headers, protocol="HTTP/1.1")
        request = StatusAndHeaders("GET / HTTP/1.1", [("Authorization", f"OAuth {PRIVATE}")], is_http_request=True)
        date = {"WARC-Date": "2016-04-16T15:56:02Z"}
        for kind, data, http in (("response", chunked, reply), ("request", b"", request)):
            writer.write_record(
                writer.create_warc_record(url, kind, io.BytesIO(data), len(data), "", date, http_headers=http)
            )
    return out.getvalue()


def sfm_collection(root, kind, seeds, warcs, statuses=("completed success",)):
    def rows(model, items):
        return [{"model": f"ui.{model}", "fields": fields} for fields in items]

    harvests = [
        {"harvest_id": f"h{n}", "status": each, "date_started": f"2016-04-1{n}T10:00:00Z", "errors": [PRIVATE]}
        for n, each in enumerate(statuses)
    ]
    listed = [{"path": f"/sfm-data/{name}", "sha1": hashlib.sha1(data).hexdigest()} for name, data in warcs.items()]
    records = {
        "collection": rows("collection", [{"name": "Election", "harvest_type": kind, "credential": [PRIVATE]}]),
        "seeds": rows("seed", seeds),
        "harvests": rows("harvest", harvests),
        "warcs": rows("warc", listed),
        **{name: rows(name, [{"token": PRIVATE}]) for name in ("credentials", "historical_credentials", "users")},
    }
    files = {f"{root}/records/{name}.json": value for name, value in records.items()}
    return files | {f"{root}/2016/04/16/15/{name}": data for name, data in warcs.items()}
