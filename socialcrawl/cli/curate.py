"""Commands that change what a collection harvests, and that steer a running harvest."""

import os
from pathlib import Path
from typing import Any

import click

from socialcrawl.cli import options
from socialcrawl.util.errors import InputError
from socialcrawl.util.terminal import say, show

_note = click.option("--note", default="", help="Kept in records/ with the change.")


@click.command("set", short_help="Describe a collection or change its settings, also while it runs.")
@options.collection
@click.argument("assignments", metavar="KEY=VALUE...", nargs=-1, required=True)
@click.option("--new", "is_new", is_flag=True, help="Make the collection.")
@_note
def set_(collection: Path, assignments: tuple[str, ...], is_new: bool, note: str) -> None:
    """Change settings without harvesting. A running harvest takes up limits, budgets, pauses and exclusions."""
    from socialcrawl.cli.crawl import settings_from
    from socialcrawl.collection.folder import Collection
    from socialcrawl.maintenance.curating import change_settings, create_collection

    changes = settings_from({"assignments": assignments})
    if is_new:
        show(f"Made {create_collection(collection, changes).root}.")
        return
    for line in change_settings(Collection.existing(collection), changes, note):
        show(line)


@click.command(short_help="Add seeds to the collection's own list, also while it runs.")
@options.collection
@click.argument("seeds", metavar="SEED|FILE...", nargs=-1, required=True)
@options.seed_reading
@click.option("--take-over", is_flag=True, help="FILE is one that the collection reads, and is no longer to be read.")
@_note
def add(collection: Path, seeds: tuple[str, ...], strict: bool, take_over: bool, note: str, **params: Any) -> None:
    """Copy seeds into the list that COLLECTION keeps in its folder. A running crawl takes them up."""
    from socialcrawl.cli.crawl import settings_from
    from socialcrawl.collection.folder import Collection
    from socialcrawl.maintenance import seed_editing
    from socialcrawl.seeds.sources import is_file_name

    target, reading_options = Collection.existing(collection), settings_from(params)
    if take_over:
        for file in seeds:
            seed_editing.take_over(target, os.path.abspath(file), note, show)
        return
    readings = []
    if files := list(filter(is_file_name, seeds)):
        readings.append(seed_editing.read_files(target, files, reading_options))
    if typed := "\n".join(text for text in seeds if text not in files):
        of_lines = {key: value for key, value in reading_options.items() if key == "seeds.platform"}
        readings.append(seed_editing.read_content(target, "arguments", typed.encode(), of_lines))
    for remark in (remark for reading in readings for remark in reading.remarks):
        say(remark)
    problems = sum(reading.problems for reading in readings)
    if strict and problems:
        raise InputError(f"{problems} bad lines, and --strict is set")
    for reading in readings:
        seed_editing.add_seeds(target, reading, note, show)
    raise SystemExit(3 if problems else 0)


@click.command(short_help="Take seeds out of the collection's own list.")
@options.collection
@click.argument("seeds", metavar="SEED...", nargs=-1, required=True)
@_note
def remove(collection: Path, seeds: tuple[str, ...], note: str) -> None:
    """Stop harvesting seeds that `add` or the web application put in. What they brought stays."""
    from socialcrawl.collection.folder import Collection
    from socialcrawl.maintenance.seed_editing import remove_seeds

    remove_seeds(Collection.existing(collection), seeds, note, show)


def _steer(action: str, root: Path) -> None:
    from socialcrawl.collection import control
    from socialcrawl.collection.folder import Collection

    show(control.ACTIONS[action](Collection.existing(root)))


@click.command()
@options.collection
def pause(collection: Path) -> None:
    """Have a running harvest start no more fetches."""
    _steer("pause", collection)


@click.command()
@options.collection
def resume(collection: Path) -> None:
    """Let a paused harvest go on."""
    _steer("resume", collection)


@click.command()
@options.collection
def stop(collection: Path) -> None:
    """Close a running harvest now, with what still waits as gaps."""
    _steer("stop", collection)
