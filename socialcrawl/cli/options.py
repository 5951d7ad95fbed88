"""Options that several commands share."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from socialcrawl.util import times
from socialcrawl.util.diagnostics import be_verbose
from socialcrawl.util.errors import InputError, SocialcrawlError

if TYPE_CHECKING:
    from socialcrawl.export.selection import Selection

F = TypeVar("F", bound=Callable[..., Any])


class Moment(click.ParamType[float]):
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return 0 if str(value).lower() == "none" else times.seconds(value)
        except ValueError:
            self.fail(f"{value!r}: write 2026-01-31 or 2026-01-31T12:00 (UTC, unless you add a zone)", param, ctx)


class Text(click.ParamType[str]):
    """Python passes on bytes that are not UTF-8, but no record can hold them."""

    name = "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        text = str(value)
        try:
            text.encode()
        except UnicodeEncodeError:
            self.fail(f"{text!a} is not UTF-8; check the encoding of the terminal or script", param, ctx)
        return text


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


collection = click.argument("collection", type=click.Path(path_type=Path))
collections = click.argument("root", metavar="COLLECTION_OR_SET", type=click.Path(path_type=Path))
store = click.option(
    "--store",
    metavar="URL",
    envvar="SOCIALCRAWL_STORE",
    help="A MongoDB URL, in place of the collection's SQLite file.",
)
connect_to = click.option(
    "--connect-to", multiple=True, metavar="H1:P1:H2:P2", help="Dial H2:P2 for H1:P1, as curl does. Repeatable."
)
window = together(
    click.option("--since", type=Moment(), help="Only posts from this time on."),
    click.option("--until", type=Moment(), help="Only posts before this time."),
)
selection = together(
    click.option(
        "--seed", "seeds", multiple=True, help="Only what this seed led to. Repeatable, as are the next eight."
    ),
    click.option("--platform", "platforms", multiple=True, help="Only this platform."),
    click.option("--harvest", "harvests", multiple=True, help="Only what this harvest first captured."),
    click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="Only seeds with this metadata."),
    click.option("--account", "accounts", multiple=True, help="Only posts by this handle or profile URL."),
    click.option("--hashtag", "hashtags", multiple=True, help="Only posts with this hashtag."),
    click.option("--mention", "mentions", multiple=True, help="Only posts that mention this account."),
    click.option("--host", "hosts", multiple=True, help="Only posts that link to this host or domain."),
    click.option("--lang", "languages", multiple=True, help="Only posts that their platform labels so."),
    window,
    click.option("--media", is_flag=True, help="Only posts with a photo, video or recording."),
    click.option("--edited", is_flag=True, help="Only posts that were edited."),
    click.option("--deleted", "only_deleted", is_flag=True, help="Only posts that were found deleted."),
    click.option("--include-deleted", "deleted", is_flag=True, help="Also posts that were found deleted."),
    click.option("--include-context", "context", is_flag=True, help="Also quoted, reposted and replied-to posts."),
    click.option("--skip-pages", is_flag=True, help="Do not look for the query in the pages that posts link to."),
    click.option("--earlier-versions", is_flag=True, help="Also look for it in what posts said before an edit."),
)


def selection_from(where: tuple[str, ...], **filters: Any) -> "Selection":
    from socialcrawl.export.selection import Selection

    if not all("=" in condition for condition in where):
        raise InputError("--where takes COLUMN=VALUE")
    conditions = dict(condition.split("=", 1) for condition in where)
    if len(conditions) < len(set(where)):
        raise InputError("--where takes one value for each column")
    return Selection(where=conditions, **filters)


seed_reading = together(
    click.option("--platform", help="The platform of bare handles. `socialcrawl plugins` shows the default."),
    click.option("--column", "columns", metavar="NAMES", help="The columns that hold seeds, if they are not found."),
    click.option("--metadata", metavar="NAMES", help="Columns to keep with each seed. All others stay out."),
    click.option("--encoding", metavar="NAME", help="Of seed files that are not in UTF-8, such as cp1252 or utf-16."),
    click.option("--strict", is_flag=True, help="Refuse a seed list that has any bad line."),
)


def _verbose(_context: click.Context, _param: click.Parameter, given: bool) -> None:
    if given:
        be_verbose()


verbose = click.option(
    "-v", "--verbose", is_flag=True, expose_value=False, callback=_verbose, help="Log each step, with tracebacks."
)


pywb = click.option(
    "--pywb", envvar="SOCIALCRAWL_PYWB", metavar="PATH", help="pywb's `wayback` program, if not on the PATH."
)


def pywb_program(named: str | None, agreed: bool = False) -> str:
    """Offers to install one if there is none."""
    from socialcrawl.publish.replay import HOME, find_pywb, set_up_pywb

    if found := find_pywb(named):
        return found
    if not (agreed or (sys.stdin.isatty() and click.confirm(f"Install pywb into {HOME}?", default=True, err=True))):
        raise SocialcrawlError(f"pywb was not found. `socialcrawl replay COLLECTION --set-up` installs it into {HOME}")
    return set_up_pywb()
