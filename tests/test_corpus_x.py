"""Recorded X replies and real pages, served on loopback."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import jsonschema
import pytest
from aiohttp import web
from harness import get, hits, pywb
from selectolax.lexbor import LexborHTMLParser
from socialcrawl_extractors.web.html import Html

from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin import Query, Reply
from socialcrawl.sandbox import Resource
from socialcrawl.util import urls


def recorded_pages(corpus):
    for row in json.loads((corpus / "api/index.json").read_text()):
        if row["posts"] and re.match(r"x/(v2|sfm)/", row["file"]) and "/1.1/" not in row["endpoint"]:
            text = (corpus / "api" / row["file"]).read_text()
            lines = text.split("\n") if row["file"].endswith("jsonl") else [text]
            pages = [
                json.loads(line) for line in lines if line.rstrip().endswith("}") and '"data"' in line and is_json(line)
            ]
            yield row, pages


def is_json(text):
    try:
        return bool(json.loads(text))
    except ValueError:
        return False


@pytest.mark.slow
def test_every_recorded_post_mention_and_link_is_accounted_for(user, world, sandbox, corpus):
    pages = []
    for row, found in recorded_pages(corpus):
        for page in found:
            page["data"] = page["data"] if isinstance(page["data"], list) else [page["data"]]
        assert sum(len(page["data"]) for page in found) == row["posts"]
        pages += found
    posts = {post["id"]: post for page in pages for post in page["data"]}
    entities = [post.get("entities", {}) for post in posts.values()]
    links = {
        url["url"]: url["expanded_url"] for found in entities for url in found.get("urls", []) if "expanded_url" in url
    }
    real = sorted((corpus / "html").glob("*.html"))
    articles = sorted(
        {url for link in links.values() if not re.search(r"(twitter|//x)\.com/|#", url := urls.clean(link))}
    )
    for short, url in links.items():
        world.redirect(short, urls.clean(url))
    for url, path in zip(articles, real, strict=False):
        world.resources[url] = Resource(path.read_bytes(), "text/html")
    # Replay takes these for one URL, and would show whichever was captured last.
    for final in filter(None, (url.get("unwound_url") for found in entities for url in found.get("urls", []))):
        if urls.index_key(final := urls.clean(final)) == urls.index_key(articles[0]):
            world.resources[final] = world.resources[articles[0]]

    async def recorded(request, answer):
        if request.path == "/2/tweets/search/recent":
            return web.json_response(pages[int(request.query["query"])] | {"meta": {"result_count": 1}})
        if request.path == "/2/users/by":
            names = request.query["usernames"].split(",")
            return web.json_response({"data": [{"id": str(abs(hash(name))), "username": name} for name in names]})
        return await answer()

    sandbox.intercept = recorded
    user.crawl(
        "\n".join(f"x search {number}" for number in range(len(pages))), budget__usd=10_000, expect=3
    )  # no photo is served

    first_ids = {post.get("edit_history_tweet_ids", [id])[0] for id, post in posts.items()}
    assert {row["id"] for row in user.posts()} == first_ids
    asked = {urlsplit(hit.url).path.split("/")[3] for hit in hits(sandbox, "api.x.com/2/users/")}
    asked |= {
        name for hit in hits(sandbox, "/by?") for name in parse_qs(urlsplit(hit.url).query)["usernames"][0].split(",")
    }
    asked |= {
        u["username"].lower() for page in pages for u in page.get("includes", {}).get("users", []) if u["id"] in asked
    }
    for mention in (mention for found in entities for mention in found.get("mentions", [])):
        assert mention.get("id") in asked or mention["username"].lower() in asked
    assert {post["author_id"] for post in posts.values() if "author_id" in post} <= asked
    assert user.captured() >= {*links, *articles}
    user.check_warcs()
    short = next(short for short, url in links.items() if urls.clean(url) == articles[0])
    with pywb(user.collection) as replay:
        status, body, _ = get(replay + short)
    assert status == 200 and re.search(rb"<title>.*?</title>", real[0].read_bytes(), re.DOTALL)[0] in body


def test_links_in_real_pages_match_a_browsers_parser(corpus):
    for path in (corpus / "html").glob("*.html"):
        reply = Reply("http://site.example/a/b", 200, {"content-type": "text/html"}, path.read_bytes())
        tree = LexborHTMLParser(reply.text)
        base = next((urls.resolve(reply.url, node.attrs["href"]) for node in tree.css("base[href]")), reply.url)
        wanted = [node.attrs["href"] for node in tree.css("a[href],link[rel=stylesheet][href]")]
        wanted += [node.attrs["src"] for node in tree.css("[src]")]
        expected = {urls.resolve(base, href) for href in wanted if href and not href.startswith("#")}
        assert expected <= {urls.resolve(reply.url, link.url) for link in Html().links(reply)} | {None}, path.name


@pytest.mark.parametrize("names", ["2026", "classic"])
def test_requests_fit_the_openapi_spec(corpus, names):
    spec = json.loads((corpus / "api/specs/x-openapi-2.167.json").read_text())

    def parameters(path):
        listed = spec["paths"][path]["get"]["parameters"]
        resolved = (
            spec["components"]["parameters"][p["$ref"].rpartition("/")[2]] if "$ref" in p else p for p in listed
        )
        return {parameter["name"]: parameter for parameter in resolved}

    x = Plugins({"x.field_names": names}).platforms["x"]
    for kind, endpoint in x.endpoints.items():
        if kind in ("stream", "sample"):
            continue
        for value, size in (("12", endpoint.sizes[0]), ("id:12" if kind == "account" else "13", endpoint.sizes[1])):
            url = urlsplit(x.request(Query(kind, (value,), size, 1_700_000_000, 1_800_000_000, "0123456789ABCDEF")).url)
            known = parameters(re.sub(r"/users/\d+", "/users/{id}", url.path))
            if names == "classic" and "tweet.fields" in url.query:  # the spec keeps these names only for streams
                stream = parameters("/2/tweets/search/stream")
                known |= {name: stream[name] for name in ("tweet.fields", "expansions")}
            sent = {name: values[0] for name, values in parse_qs(url.query).items()}
            assert {name for name, p in known.items() if p.get("required") and p["in"] == "query"} <= sent.keys()
            for name, text in sent.items():
                schema = known[name]["schema"]
                typed = {"array": text.split(","), "integer": text.isdigit() and int(text)}.get(
                    schema.get("type"), text
                )
                jsonschema.validate(typed, schema | {"components": spec["components"]})
