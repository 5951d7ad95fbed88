"""Commands that only read."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from socialcrawl.cli import options
from socialcrawl.util.errors import InputError
from socialcrawl.util.terminal import printable, say, show


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="One JSON object a seed.")
@options.seed_reading
def seeds(files: tuple[str, ...], as_json: bool, strict: bool, **params: Any) -> None:
    """Show how each line of a seed list is read. No network."""
    import msgspec

    from socialcrawl.cli.crawl import settings_from
    from socialcrawl.config.plugins import Plugins
    from socialcrawl.plugin.text import is_readable
    from socialcrawl.seeds.seedlist import SeedList

    plugins = Plugins(settings_from(params))
    with closing(SeedList(files, plugins, say)) as found:
        for fault in plugins.faults.passed_over:
            say(f"Warning: {fault}")
        if strict and found.problems:
            raise InputError(f"{found.problems} bad lines, and --strict is set")
        for seed in found:
            platform = plugins.platforms.get(seed.ref.platform)
            guess = platform.guess(seed.ref) if platform else ""
            if as_json:
                row = {"file": seed.file, "line": seed.line, **msgspec.structs.asdict(seed.ref)}
                row |= {"guess": guess} if guess else {}
                sys.stdout.buffer.write(
                    msgspec.json.encode(row | ({"metadata": seed.metadata} if seed.metadata else {})) + b"\n"
                )
            else:
                line = f"{seed.file}:{seed.line}: {seed.ref.platform} {seed.ref.kind} {seed.ref.value}"
                line += f" (a guess: {guess})" if guess else ""
                sys.stdout.write(f"{line if is_readable(line) else printable(line)}\n")
        sys.stdout.flush()
        say(found.account())
    sys.exit(3 if found.problems else 0)


@click.command()
@options.collection
@click.argument("url")
@options.store
def why(collection: Path, url: str, store: str | None) -> None:
    """Show the trail from a seed to URL, or the rule that refused it."""
    from socialcrawl.collection.opened import open_collection
    from socialcrawl.publish.locating import orders_on
    from socialcrawl.reports.why import Why

    with open_collection(collection, store) as held:
        known, lines = Why(held.store, held.plugins).explain(url)
        if orders := orders_on(held, url):
            known, lines = True, [*(lines if known else ()), *orders]
    for line in lines:
        show(line)
    sys.exit(0 if known else 1)
