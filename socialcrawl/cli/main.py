"""The `socialcrawl` command. Each subcommand imports its work only when it runs, so that --help is quick."""

import gc
import os
import sys

import click

from socialcrawl import __version__
from socialcrawl.cli import care, crawl, deliver, inspect
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.terminal import say


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="socialcrawl")
def cli() -> None:
    """Harvest social media, and the pages it links to, into WARC.

    Exit status: 0 no known gaps, 3 finished with gaps, 2 wrong usage or input, 1 failure.
    """


for module in (care, crawl, deliver, inspect):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            cli.add_command(command)


def main() -> None:
    gc.set_threshold(20_000)  # imports and batches make many objects and few cycles
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the language detector's sums are too small to share out
    try:
        cli(prog_name="socialcrawl")
    except SocialcrawlError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # it may be standard output that failed
        say(f"Error: {error}")
        sys.exit(1)
