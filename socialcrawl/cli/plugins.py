"""The command that shows and changes which plugins are used."""

from pathlib import Path

import click

from socialcrawl.cli import options
from socialcrawl.util.errors import InputError
from socialcrawl.util.terminal import show


@click.command(short_help="List the plugins that are installed, and those that a collection uses.")
@click.argument("collection", required=False, type=click.Path(path_type=Path))
@click.option("--add", multiple=True, metavar="NAME", help="Use this plugin from now on. Repeatable.")
@click.option("--remove", multiple=True, metavar="NAME", help="Stop using it, and forget its settings. Repeatable.")
@options.store
def plugins(collection: Path | None, add: tuple[str, ...], remove: tuple[str, ...], store: str | None) -> None:
    """List the plugins. A collection keeps the set that it began with until --add or --remove changes it."""
    from socialcrawl.collection.folder import Collection
    from socialcrawl.collection.plugin_set import change_plugins, plugins_of
    from socialcrawl.reports.plugins import plugin_lines

    used = None
    if collection:
        existing = Collection.existing(collection)
        for line in change_plugins(existing, store, add, remove) if add or remove else ():
            show(line)
        with existing.store_if_any(store) as opened:
            used = plugins_of(existing, opened)
    elif add or remove:
        raise InputError("name the collection that --add or --remove is for")
    for line in plugin_lines(used):
        show(line)
