"""The plain way to get a page."""

from collections.abc import Iterable

from socialcrawl.plugin import Call, FetchClient, Fetcher, Reply


class Http(Fetcher):
    name = "http"
    order = 1000

    def matches(self, url: str) -> bool:
        return True

    async def fetch(self, call: Call, client: FetchClient) -> Iterable[Reply]:
        return [await client.send(call)]
