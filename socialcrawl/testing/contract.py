"""What every platform must do, checked through the real command against its part of the sandbox."""

import random
from typing import Any
from urllib.parse import urlsplit

import pytest
from aiohttp import web

from socialcrawl.plugin import iso
from socialcrawl.sandbox import DAY, Person
from socialcrawl.sandbox.server import Answer
from socialcrawl.testing.base import PICTURE, ContractBase
from socialcrawl.testing.runner import Run
from socialcrawl.testing.spoilers import body_of, malformed, only, posts_in, rewrite, scrambled


def names(*bounds: int) -> list[str]:
    return [f"anna{number:02}" for number in range(*bounds)]


class PlatformContract(ContractBase):
    """Subclass it as `TestSomething`, and set `platform` and `list_call`. ContractBase has the other declarations."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "draw" in metafunc.fixturenames:
            metafunc.parametrize("draw", self.draws)

    def test_a_list_is_paged_to_its_end(self) -> None:
        anna = self.account("anna", 23)
        self.crawl(self.seed("anna"))
        posts = self.user.posts()
        assert sorted(post["text"].split()[0] for post in posts) == names(23)
        assert {post["author"] for post in posts} == {anna.handle}
        assert len(self.list_calls()) >= 5, "the part must keep to `page_size`, and `list_call` must match its calls"

    def test_a_second_harvest_asks_only_for_what_is_new(self) -> None:
        self.needs("positions")
        anna = self.account("anna")
        for number, name in enumerate(names(43)):
            self.post(anna, name, 1000 + 7200 * number)
        self.crawl(self.seed("anna"))
        self.sandbox.hits.clear()
        self.post(anna, "new", 100)
        self.crawl(None, history__days=0)
        assert self.user.texts() == [*names(43), "new"]
        # Where a list ends in an empty page, the second harvest also makes sure of that.
        assert 1 <= len(self.list_calls()) <= 5 and self.user.summary()["tally"]["posts"] == 1

    def test_a_post_that_arrives_late_is_collected(self) -> None:
        self.needs("positions")
        if self.platform.endpoints[self._list_kind].price:
            pytest.skip("a paid list is not read again")
        anna = self.account("anna", 12)
        self.crawl(self.search("anna") if "search" not in self.lacking() else self.seed("anna"))
        self.post(anna, "late", 1600)
        self.crawl(None)
        assert self.user.texts() == [*names(12), "late"]

    def test_pictures_are_captured(self) -> None:
        self.needs("media")
        self.account("anna", 1)
        self.crawl(self.seed("anna"))
        assert PICTURE in self.user.captured()

    def test_a_search_finds_what_matches(self) -> None:
        self.needs("search")
        self.account("anna", 7)
        self.account("bo", 1)
        self.crawl(self.search("anna"))
        assert self.user.texts() == names(7)

    @pytest.mark.parametrize("page", ["empty", "short"])
    def test_a_thin_page_is_not_the_end(self, page: str) -> None:
        def thin(body: Any) -> Any:
            held = posts_in(body)
            body = self.emptied(body) if page == "empty" else only(body, {max(held)})
            removed.update(held - posts_in(body))
            return body

        if page == "empty":
            self.needs("cursors")
        removed: set[str] = set()
        self.account("anna", 23)
        self.spoil(lambda response: rewrite(response, thin) if len(self.list_calls()) == 2 else response)
        self.crawl(self.seed("anna"))
        assert removed and set(self.user.texts()) >= {*names(5), *names(10, 23)}

    def test_a_page_that_repeats_ends_with_a_gap_that_the_next_harvest_fills(self) -> None:
        def the_first_page(response: web.Response) -> web.Response:
            pages.append(response)
            headers = {name: value for name, value in pages[0].headers.items() if name != "Content-Length"}
            return web.Response(body=pages[0].body, headers=headers)

        pages: list[web.Response] = []
        self.account("anna", 12)
        self.spoil(the_first_page)
        self.crawl(self.seed("anna"), expect=3)
        assert len(pages) <= 5 and [gap["cause"] for gap in self.user.gaps()] == ["paging"]
        self.sandbox.intercept = None
        self.crawl(None)
        assert self.user.texts() == names(12)

    def test_a_rate_limit_is_waited_out(self) -> None:
        async def two_calls_left(request: web.Request, answer: Answer) -> web.StreamResponse:
            if self.list_call in str(request.url) and len(self.list_calls()) == 1:
                self.api.open_window(request, calls=2, seconds=1)
            return await answer()

        self.needs("rate limits")
        self.world.clock_offset = 2 * 3600  # the wait must go by the server's clock
        self.account("anna", 15)
        self.sandbox.intercept = two_calls_left
        self.crawl(self.seed("anna"))
        calls = self.list_calls()
        assert self.user.texts() == names(15)
        assert 0.9 < calls[-1].time - calls[0].time < 8 and sum(hit.status == 429 for hit in calls) <= 1

    def test_a_gone_account_is_reported_and_the_rest_go_on(self) -> None:
        self.needs("timelines")
        self.account("anna", 1)
        run = self.crawl(f"{self.seed('nobody')}\n{self.seed('anna')}", expect=3)
        assert f"{self.seed('nobody')}: {self.gone_says}" in run.out and self.user.texts() == ["anna00"]
        assert [gap["cause"] for gap in self.user.gaps()] == ["unavailable"]

    def _harvest_across_a_rename(self) -> tuple[Person, Run]:
        anna = self.account("anna", 1)
        self.crawl(self.seed("anna"))
        anna.handle = self.spelling.format("annab")
        self.post(anna, "renamed", 100)
        self.post(self.account("anna"), "impostor", 100)
        return anna, self.crawl(None)

    def test_a_renamed_account_is_followed_and_its_old_name_is_not(self) -> None:
        self.needs("timelines", "renames")
        self._harvest_across_a_rename()
        assert self.user.texts() == ["anna00", "renamed"]

    def test_a_rename_is_reported(self) -> None:
        self.needs("timelines", "renames", "rename notices")
        anna, run = self._harvest_across_a_rename()
        journal = self.user.collection / f"records/journal/{self.user.harvest.name}.jsonl"
        assert f"is now @{anna.handle}" in run.out and '"event":"rename"' in journal.read_text()

    def test_since_and_until_and_then_the_rest(self) -> None:
        self.needs("positions")
        anna, now = self.account("anna"), self.world.now()
        for day, name in enumerate(names(16)):
            self.post(anna, name, (day + 0.5) * DAY)
        self.crawl(self.seed("anna"), "--since", iso(now - 13 * DAY), "--until", iso(now - 7 * DAY))
        assert self.user.texts() == names(7, 13)
        self.crawl(None)
        assert self.user.texts() == names(13), "the start date is remembered"
        self.crawl(None, "--since", "none")
        assert self.user.texts() == names(16)

    def test_a_limit_leaves_a_hole_for_the_next_harvest(self) -> None:
        self.account("anna", 14)
        assert "limits.posts_per_seed" in self.crawl(self.seed("anna"), limits__posts_per_seed=5, expect=3).out
        assert self.user.texts() == names(5)
        self.crawl(None, limits__posts_per_seed="none")
        assert self.user.texts() == names(14)

    @pytest.mark.parametrize("wrong", [None, 7, {"a": []}], ids=["null", "number", "object"])
    def test_a_malformed_post_costs_only_itself(self, wrong: object) -> None:
        self.account("anna", 3)
        self.spoil(lambda response: rewrite(response, lambda body: malformed(body, "anna01", wrong)))
        self.crawl(self.seed("anna"), expect=3)
        assert self.user.texts() == ["anna00", "anna02"]
        assert {gap["cause"] for gap in self.user.gaps()} == {"unreadable"}

    @pytest.mark.parametrize("fault", ["html", "cut", "storm"])
    def test_broken_replies_are_archived_and_tried_again(self, fault: str) -> None:
        def break_twice(response: web.Response) -> web.Response:
            if len(self.list_calls()) > 2:
                return response
            if fault == "cut":
                return web.Response(body=body_of(response)[:-9], content_type="application/json")
            return web.Response(text="<h1>Oops</h1>", status=502 if fault == "storm" else 200, content_type="text/html")

        self.account("anna", 3)
        self.spoil(break_twice)
        self.crawl(self.seed("anna"))
        assert self.user.texts() == names(3)
        archived = [record for record in self.user.records("request") if self.list_call in record.url]
        assert len(archived) == len(self.list_calls()) > 2

    def _seed_that_needs_credentials(self) -> str:
        """Some platforms ask for them only for a search."""
        self.needs("credentials")
        return self.search("anna") if "search" not in self.lacking() else self.seed("anna")

    def test_no_secret_in_any_output_even_if_the_server_echoes_it(self) -> None:
        async def echo(request: web.Request, answer: Answer) -> web.StreamResponse:
            response = await answer()
            sent = [value for value in request.headers.values() if any(s in value for s in self.api.secrets())]
            response.headers["Echo"] = said = " ".join([*sent, str(request.url)])
            if request.method == "GET" and isinstance(response, web.Response) and "json" in response.content_type:
                rewrite(response, lambda body: body | {"echo": said} if isinstance(body, dict) else body)
                response.enable_compression()
            return response

        seed = self._seed_that_needs_credentials()
        self.account("anna", 1)
        self.sandbox.intercept = echo
        self.crawl(seed)
        assert self.user.texts() == ["anna00"]
        secrets, written = list(self.api.secrets()), self.user.everything_written()
        leaked = [secret for secret in secrets if secret.encode() in written]
        assert not leaked, "the collection or the command's output holds a secret"
        logins = {urlsplit(hit.url).path for hit in self.sandbox.hits if hit.method == "POST"}
        assert not [path for path in logins if path.encode() in written], "a login was archived"
        assert any("Socialcrawl-Redacted" in record.headers for record in self.user.records("request", "api"))
        told = [urlsplit(hit.url) for hit in self.sandbox.hits if any(s in f"{hit.url} {hit.headers}" for s in secrets)]
        assert told, "no call carried a secret"
        for url in told:
            assert url.scheme == "https"
            assert url.netloc in self.secret_hosts if self.secret_hosts else self.api.serves(url.netloc)
        self.user.check_warcs()

    @pytest.mark.parametrize("value", [None, "a-wrong-secret"], ids=["missing", "wrong"])
    def test_bad_credentials_name_the_variable_and_the_rest_runs(self, value: str | None) -> None:
        seed = self._seed_that_needs_credentials()
        variables = [name for name in self.platform.credentials if name in self.api.environment]
        assert variables, "the platform's `credentials` and its part's `environment` have no variable in common"
        self.account("anna")
        self.user.env[variables[0]] = value
        page = self.world.page("https://avis.example/", "<p>")
        run = self.crawl(f"{seed}\n{page}", expect=3)
        assert variables[0] in run.out and page in self.user.captured()

    def test_any_value_anywhere_in_a_reply_leaves_a_sound_collection(self, draw: int) -> None:
        def scramble(body: Any) -> Any:
            pages.append(scrambled(body, random.Random(1000 * draw + len(pages))))
            return pages[-1]

        pages: list[Any] = []
        people = [self.account(f"p{number}") for number in range(12)]
        for person in people:
            first = self.post(person, "a", 900, mentions=people[:1], links=["https://avis.example/"])
            self.post(person, "b", 800, reply_to=first, images=[PICTURE], point=(12.5, 55.7))
            self.post(person, "c", 700, quote_of=first)
            self.post(person, "d", 600, repost_of=first)
        self.spoil(lambda response: rewrite(response, scramble))
        seeds = "\n".join(self.seed(person.name) for person in people)
        run = self.crawl(
            seeds, "--country", "DK", scope__judge_seeds=draw % 2 == 1, scope__keep_unplaced=True, expect=None
        )
        assert pages and run.status in (0, 3)
        for form in self.formats:
            self.user.run("export", self.user.collection, "--format", form, "-o", "out")
        self.user.run("verify", self.user.collection)
        assert self.user.run("status", self.user.collection).out and self.user.posts()
