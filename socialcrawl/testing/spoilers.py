"""Spoils the JSON of a reply without knowing its platform. A post is found by its text."""

import json
import random
import re
from collections.abc import Callable
from typing import Any

from aiohttp import web

ODD: list[Any] = [
    None,
    "",
    0,
    -1,
    1e300,
    2**70,
    True,
    [],
    {},
    [None],
    "z",
    "-1",
    "9" * 40,
    "a b\r\nc\x00",
    "http://[",
    "//",
    "@",
]
ODD += [
    "0000-00-00T00:00:00Z",
    "9999-12-31T23:59:59-23:59",
    "1969-01-01",
    "javascript:z",
    "https://ø.example/#!",
    "\u202e",
]


def rewrite(response: web.Response, change: Callable[[Any], Any]) -> web.Response:
    response.body = json.dumps(change(json.loads(body_of(response)))).encode()
    return response


def body_of(response: web.Response) -> bytes:
    assert isinstance(response.body, bytes), "the contract needs replies that are made with socialcrawl.sandbox.reply"
    return response.body


def posts_in(value: Any) -> set[str]:
    """The names of the contract's posts that stand anywhere in `value`."""
    return set(re.findall(r"anna\d\d", json.dumps(value)))


def only(value: Any, kept: set[str]) -> Any:
    """`value` without the list entries that hold other posts than those kept."""
    if isinstance(value, dict):
        return {key: only(item, kept) for key, item in value.items()}
    if isinstance(value, list):
        return [only(item, kept) for item in value if len(found := posts_in(item)) != 1 or found <= kept]
    return value


def malformed(value: Any, name: str, wrong: Any) -> Any:
    """`value` with every field of one post set to `wrong`, and an unknown field in each other object."""
    if isinstance(value, list):
        return [malformed(item, name, wrong) for item in value]
    if not isinstance(value, dict):
        return value
    if posts_in(value) == {name}:
        return dict.fromkeys(value, wrong)
    return {key: malformed(item, name, wrong) for key, item in value.items()} | {"a_field_from_the_future": {"a": [1]}}


def scrambled(value: Any, draw: random.Random) -> Any:
    """`value` with one in 25 of its parts replaced by an odd one."""
    if draw.random() < 0.04:
        return draw.choice(ODD)
    if isinstance(value, dict):
        return {key: scrambled(item, draw) for key, item in value.items()}
    return [scrambled(item, draw) for item in value] if isinstance(value, list) else value
