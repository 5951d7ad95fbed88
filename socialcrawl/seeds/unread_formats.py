"""Refuses formats that are not read. Line by line, parts of them would pass for handles and exclusions."""

import re
from collections.abc import Sequence
from typing import NoReturn

from socialcrawl.util.errors import InputError

_SIGNATURES = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook",
    b"%PDF-": "PDF",
    b"{\\rtf": "RTF",
    b"SQLite format 3": "a database",
    b"BZh91AY": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"7z\xbc\xaf": "packed with 7-Zip",
}
_MARKUP = "XML or HTML"
_SUFFIXES = {"yaml": "YAML", "yml": "YAML", "toml": "TOML", "ini": "INI"}
_SUFFIXES |= dict.fromkeys(("xml", "html", "htm", "opml"), _MARKUP)
_TAG = re.compile(r"(?i)<(\?xml|!|(html|head|body|table|ul|opml|urlset|rss)[\s>]|\w+> *<|\w+\s+[\w:]+=)")
_YAML_START = re.compile(r"---$|%YAML|(- +)?[\w -]+:$")
_YAML_LINE = re.compile(r"---$|- +\S|[\w-]+:( |$)")
_TOML_START = re.compile(r"(\[.+\]\n)?[\w.-]+ += ")


def refuse_by_bytes(file: str, suffix: str, start: bytes) -> None:
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            _refuse(file, kind)
    if suffix in _SUFFIXES:
        _refuse(file, _SUFFIXES[suffix])


def refuse_by_lines(file: str, head: Sequence[str], is_table: bool) -> None:
    lines = [text for line in head if (text := line.strip()) and not text.startswith("#")]
    start = "\n".join(lines[:2])
    if _TAG.match(start):
        _refuse(file, _MARKUP)
    if is_table:  # its title rows may look like anything
        return
    if _TOML_START.match(start):
        _refuse(file, "TOML or INI")
    like_yaml = [bool(_YAML_LINE.match(line)) for line in lines]
    if len(lines) > 1 and (2 * sum(like_yaml) > len(lines) or (_YAML_START.match(lines[0]) and like_yaml[1])):
        _refuse(file, "YAML or a list with bullets")


def _refuse(file: str, kind: str) -> NoReturn:
    raise InputError(f"{file}:1: this is {kind}, which is not read; save it as text, CSV, JSON or .xlsx")
