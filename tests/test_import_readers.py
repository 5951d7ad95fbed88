"""The importers' readers on damaged input: it costs an entry, and never raises anything but its cause."""

import io
import json
import random
from contextlib import suppress

import pytest
from donations import PRIVATE, lines, photo, seen, site_post, status, user, video
from socialcrawl_extractors.origin import json_entries
from socialcrawl_extractors.x.twarc import TwarcImporter
from socialcrawl_extractors.zeeschuimer import Zeeschuimer

from socialcrawl.plugin import Entry, LeftOut, Unread

ODD = (None, 7, "text", [], {}, [None], True)


def spoiled(value, draw):
    if draw.random() < 0.03:
        return draw.choice(ODD)
    if isinstance(value, dict):
        return {key: spoiled(item, draw) for key, item in value.items() if draw.random() > 0.02}
    return [spoiled(item, draw) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("number", range(3))
def test_zeeschuimer_accounts_for_every_line_and_keeps_nothing_of_the_collector(number):
    draw = random.Random(number)
    samples = [
        seen(site_post(1, "a", quoted_status_result={"result": site_post(2, "b")})),
        seen(video(3, "c"), "tiktok.com"),
    ]
    values = [spoiled(draw.choice(samples), draw) for _ in range(300)]
    found = list(Zeeschuimer().entries(io.BytesIO(lines(*values))))
    of_other_sites = sum(int(each.cause.split()[0]) - 1 for each in found if isinstance(each, Unread) and not each.line)
    assert len(found) + of_other_sites == len(values)
    entries = [each.data for each in found if isinstance(each, Entry)]
    assert entries and not any(PRIVATE.encode() in data for data in entries)


@pytest.mark.parametrize("number", range(3))
def test_a_damaged_post_of_api_1_is_read_or_refused_with_its_cause(number):
    draw, read = random.Random(number), 0
    sample = status(1, "a", quoted_status=status(2, "b", user(6)), entities={"media": [photo("a")], "hashtags": []})
    for _ in range(300):
        with suppress(ValueError, LeftOut):
            page = TwarcImporter().read(json.dumps(value := spoiled(sample, draw)).encode())
            assert page.posts or page.problems or value == []
            read += len(page.posts)
    assert read > 100


@pytest.mark.parametrize("number", range(20))
def test_json_gives_the_same_values_however_it_is_laid_out(number):
    draw = random.Random(number)
    values = [
        status(n, draw.choice(["{", "]", "a\u2028b"]), entities={"urls": [], "media": [photo("a")]}) for n in range(5)
    ]
    texts = (json.dumps(value, indent=draw.choice([None, 0, 2]), ensure_ascii=False) for value in values)
    data = "\n\n".join(texts).replace("\n", draw.choice(["\n", "\r\n"])).encode(draw.choice(["utf-8", "utf-8-sig"]))
    assert [json.loads(entry.data) for entry in json_entries(io.BytesIO(data))] == values
