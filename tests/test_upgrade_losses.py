"""What the first release lost in silence is recovered where that is free, and otherwise reported with its price."""

import format_1
import format_1_losses as made
import pytest
from harness import hits

LOST_PAGES = {made.FORBIDDEN, made.DOWN, made.WALL}


@pytest.fixture
def story(user, world, sandbox):
    format_1.unpack(user.folder, made.FIXTURE)
    sandbox.intercept = made.cookie_wall
    return made.Losses(world)


def whole(user):
    return {record.url for record in user.records(series="web") if b" 200 " in record.block[:20]}


def test_the_first_crawl_recovers_what_is_free_and_prices_the_rest(user, story, sandbox):
    assert len(user.posts()) < 30 and not LOST_PAGES & whole(user)
    assert "version 0.1.0 harvested it" in user.run("gaps", user.collection, expect=3).out

    user.run("crawl", "-o", user.collection, *user.offline, expect=3)
    assert user.texts() == ["media", "mention", *(f"tag{n:02}" for n in range(60))]
    assert whole(user) >= LOST_PAGES and not hits(sandbox, f"/users/{story.eva.id}/")
    [gap] = user.gaps()
    assert gap["price"] == "at most $3.70 for every 100 results"

    user.run("patch", user.collection, *user.offline)
    assert "discovered" in user.texts() and "history" not in user.texts()
    user.run("gaps", user.collection)


@pytest.mark.parametrize("first", [("crawl", "-o"), ("patch",)])
def test_the_start_date_of_its_last_crawl_is_taken_over(user, story, first):
    user.run(*first, user.collection, *user.offline, expect=None)
    user.run("crawl", "-o", user.collection, *user.offline, expect=None)
    assert "history" not in user.texts()
    user.run("crawl", "-o", user.collection, "--since", "none", *user.offline, expect=None)
    assert "history" in user.texts()


def test_a_patch_of_one_url_can_be_the_first_harvest(user, story, world):
    (user.collection / "records/events.jsonl").unlink()  # it has none unless something was exported or withdrawn
    page = world.page("https://new.example/", "<p>")
    assert "plugin" not in user.run("patch", user.collection, page, *user.offline, expect=None).out
    assert page in whole(user)
