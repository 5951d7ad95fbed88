"""The seed list that a collection keeps in its own folder. `add`, `remove` and the web application change it."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from socialcrawl.seeds.cell import Cell
from socialcrawl.util.errors import InputError
from socialcrawl.util.files import replacing

NAME = "socialcrawl-seeds.jsonl"
FORMAT = 1


class _Header(msgspec.Struct):
    format: int
    columns: list[str] = []


class Line(msgspec.Struct, omit_defaults=True):
    text: str  # as it was written
    platform: str = ""  # of a bare handle
    metadata: dict[str, str] = {}

    @property
    def key(self) -> tuple[str, str]:
        return self.text, self.platform

    def cell(self, number: int) -> Cell:
        return Cell(number, self.text, self.platform, self.metadata)


def is_own_list(file: str) -> bool:
    return file.rpartition("/")[2] == NAME


@dataclass
class OwnList:
    lines: list[Line] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # that the settings name for files which it has taken over

    @classmethod
    def read(cls, path: Path) -> "OwnList":
        found, decoder = cls(), msgspec.json.Decoder(Line)
        for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else (), 1):
            try:
                if number > 1:
                    found.lines.append(decoder.decode(line))
                elif (header := msgspec.json.decode(line, type=_Header)).format > FORMAT:
                    raise InputError(f"{path} was written by a newer socialcrawl; upgrade to read it")
                else:
                    found.columns = header.columns
            except ValueError as error:
                raise InputError(f"{path}:{number}: the line is damaged ({error})") from None
        return found

    def cells(self) -> list[Cell]:
        return [line.cell(number) for number, line in enumerate(self.lines, 2)]

    def write(self, path: Path) -> None:
        with replacing(path) as out:
            out.write(msgspec.json.Encoder().encode_lines([_Header(FORMAT, self.columns), *self.lines]))
