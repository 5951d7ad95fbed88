"""The `socialcrawl` command. Each subcommand imports its work only when it runs, so that --help is quick."""

import gc
import os
import sys

import click

from socialcrawl import __version__
from socialcrawl.cli import care, crawl, curate, deliver, gaps, inspect, options, plugins, research, serve, takedown
from socialcrawl.cli.failures import exit_status_of
from socialcrawl.util.diagnostics import start_logging


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="socialcrawl")
@options.verbose
def cli() -> None:
    """Harvest social media, and the pages it links to, into WARC.

    Exit status: 0 no gaps that need attention, 3 finished with gaps, 2 wrong usage or input, 1 failure.
    """


for module in (care, crawl, curate, deliver, gaps, inspect, plugins, research, serve, takedown):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            for param in command.params:
                if param.type is click.STRING:
                    param.type = options.Text()
            has_own = any("-v" in param.opts for param in command.params)
            cli.add_command(command if has_own else options.verbose(command))


def main() -> None:
    gc.set_threshold(20_000)  # imports and batches make many objects and few cycles
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the language detector's sums are too small to share out
    start_logging()
    sys.exit(exit_status_of(lambda: cli(prog_name="socialcrawl")))
