"""How a command's failure is shown."""

import json
import logging
import os
import sys
from collections.abc import Callable

import click

from socialcrawl.util.diagnostics import log_path, redacted
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.terminal import say

log = logging.getLogger(__name__)


def exit_status_of(command: Callable[[], int]) -> int:
    """The operator gets a message. A traceback goes to the diagnostic log, since it may hold a secret."""
    try:
        return command()
    except click.ClickException as error:
        say(f"Error: {error.format_message()}")
        return error.exit_code
    except SocialcrawlError as error:
        say(f"Error: {error}")
        return error.exit_status
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # it may be standard output that failed
        say(f"Error: {error}")
    except Exception as error:
        import msgspec

        log.error("Unexpected error", exc_info=error)
        if isinstance(error, UnicodeEncodeError) and "surrogates" in error.reason:
            say(f"Error: a name or a setting is not UTF-8: {redacted(error.object[max(error.start - 60, 0) :][:120])}")
            return 2
        if isinstance(error, json.JSONDecodeError | msgspec.DecodeError):
            say(f"Error: stored JSON cannot be read ({redacted(str(error))}); `socialcrawl verify` checks records/")
            return 1
        path = log_path()
        where = f"The traceback is in {path}" if path and path.exists() else "Add -v for the traceback"
        say(f"Unexpected error: {redacted(repr(error))}. {where}.")
    return 1
