"""Turns a seed file's bytes into lines, with the one encoding that the settings name."""

import codecs
import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from socialcrawl.util.errors import InputError

MAX_LINE = 1 << 20
MAX_JSON = 256 << 20
_ESCAPES = ("punycode", "raw-unicode-escape", "unicode-escape", "utf-7")  # they can spell half a character
_ADVICE = (
    "the line has bytes that do not decode, or a NUL. Name the file's encoding with --encoding"
    " (Excel's CSV is often cp1252, its Unicode text utf-16), or save it as UTF-8"
)
# The decoder reads ahead, so its own error cannot name the line. It leaves a NUL instead, which no text holds,
# and which is also what UTF-16 is full of when it is read as anything else.
_MARK = "socialcrawl.seeds"
codecs.register_error(_MARK, lambda error: ("\0", error.end))


def codec_name(encoding: str) -> str:
    with suppress(LookupError, ValueError):
        "a".encode(encoding, _MARK)  # fails for base64 and its kin
        if (name := codecs.lookup(encoding).name) not in _ESCAPES:
            return name
    raise InputError(f"--encoding {encoding}: not an encoding of text files; write one such as cp1252 or utf-16")


def decoded_lines(file: str, source: Any, codec: str) -> Iterator[str]:
    """Raises at the first line that does not decode."""

    def refusal(number: int, advice: str) -> InputError:
        return InputError(f"{file}:{number}: not {codec} text; {advice}")

    if source.peek(3).startswith(codecs.BOM_UTF8) and not codec.startswith("utf-8"):
        raise refusal(1, "it is marked as UTF-8, so use --encoding utf-8")
    text = io.TextIOWrapper(source, codec, _MARK)
    try:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            whole = len(line) < MAX_LINE or line.endswith("\n")
            if number == 1:
                line = line.removeprefix("\ufeff")
            if not whole and (file.endswith("json") or line.lstrip().startswith(("[", "{"))):
                line, whole = line + text.readline(MAX_JSON), True
            if "\0" in line:
                raise refusal(number, _ADVICE)
            if not whole:
                raise InputError(f"{file}:{number}: the line is longer than {MAX_LINE >> 20} MB")
            yield line
    except UnicodeError:  # the one failure that no error handler is asked about
        raise refusal(1, f"it has no byte order mark, so use --encoding {codec}-le or {codec}-be") from None
