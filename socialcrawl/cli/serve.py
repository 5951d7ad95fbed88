"""The command that starts the web application."""

from pathlib import Path

import click

from socialcrawl.cli import options
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.terminal import say, show


@click.command(short_help="Open the curator's desk and the reading room in a browser.")
@options.collections
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a TLS proxy.")
@click.option("--password-link", metavar="USER", help="Only print a link by which this user can set a new password.")
@options.pywb
@options.connect_to
def serve(
    root: Path, port: int, host: str, password_link: str | None, pywb: str | None, connect_to: tuple[str, ...]
) -> None:
    """Serve a collection or a set until Ctrl-C, and run its schedules. The first start prints a link to log in by."""
    from socialcrawl.web import server

    if password_link:
        show(server.password_link(root, host, port, password_link))
        return
    if not pywb and root.is_dir():
        try:
            options.pywb_program(None)
        except SocialcrawlError as error:
            say(f"Links in posts will not open in replay yet: {error}")
    server.serve(root, host, port, connect_to, pywb)
