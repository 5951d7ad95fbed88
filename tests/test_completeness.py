"""Nothing is lost in silence, in random worlds. WORLDS=1000 and FILE_WORLDS=400 are part of the soak."""

import os
from contextlib import closing

import pytest
from harness import Archivist
from worlds import Trial
from worlds_with_files import FileTrial

from socialcrawl.sandbox import Sandbox

WORLDS = int(os.environ.get("WORLDS", "30"))
FILE_WORLDS = int(os.environ.get("FILE_WORLDS", "12"))
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("number", range(WORLDS))
def test_all_is_held_or_reported_and_then_recovered(user, number):
    Trial(user, number).run()


@pytest.mark.parametrize("number", range(FILE_WORLDS))
def test_the_same_holds_for_youtube_facebook_and_instagram(user, number):
    FileTrial(user, number).run()


def without_reading_below_the_mark():
    from socialcrawl.frontier.paging import Pager

    Pager._reaching_back = lambda self, paging, now: paging


def without_doubt_of_empty_pages():
    from socialcrawl.frontier.paging import Pager

    def end(self, paging, page, now):
        self.marks.cover((paging.after or -1) + 1, (paging.floor or 0) - 1)

    Pager._after_empty = end


def without_gaps_for_refused_media():
    from socialcrawl.frontier.frontier import Frontier

    fail = Frontier.fail
    Frontier.fail = lambda self, entry, gap, status: (
        self.succeed(entry, status) if status == 403 else fail(self, entry, gap, status)
    )


def without_cookies():
    from socialcrawl.frontier.cookies import CookieJar

    CookieJar.take = lambda self, exchange: None


def without_booking_lost_replies():
    from socialcrawl.frontier import money

    settle = money.settle
    money.settle = lambda changes, job, cost, answered=True: settle(changes, job, cost if answered else 0)


def without_counts():
    from socialcrawl.catalog import api

    api.reconcile_timeline = lambda *_: None


# Each with what the property says without it.
FIXES = {
    without_reading_below_the_mark: "in silence",
    without_doubt_of_empty_pages: "in silence",
    without_gaps_for_refused_media: "in silence",
    without_cookies: "never recovered",
    without_booking_lost_replies: "below the bill",
    without_counts: "in silence",
}


@pytest.mark.parametrize("without", FIXES)
def test_the_property_fails_when_a_fix_is_taken_out(tmp_path, without):
    """A world may fail in another way first, so the search goes on until one fails in this way."""

    def failures():
        for number in range(30):
            with Sandbox() as sandbox, Archivist(tmp_path, sandbox, f"world{number}") as user:
                try:
                    Trial(user, number, without).run()
                except AssertionError as error:
                    yield str(error)

    with closing(failures()) as said:
        assert any(FIXES[without] in failure for failure in said)


def without_fresh_signatures():
    from socialcrawl.harvest import retrying

    retrying._post_again = lambda *_: None


def test_the_property_fails_without_fresh_signatures(tmp_path):
    with pytest.raises(AssertionError, match="never recovered"):
        for number in range(30):
            with Sandbox() as sandbox, Archivist(tmp_path, sandbox, f"world{number}") as user:
                FileTrial(user, number, without_fresh_signatures).run()
