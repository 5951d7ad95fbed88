"""Other people's indexes: CDX by its legend, and CDXJ."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec

from socialcrawl.util.errors import InputError
from socialcrawl.warc.key_styles import key_in, possible_styles
from socialcrawl.warc.post_queries import lookup_url, query_of_fields

CDX11 = "NbamskrMSVg"
_LEGENDS = {11: CDX11, 9: "NbamskrVg", 10: "NbamskrMVg", 7: "Aebmngv", 8: "Aebmngvc"}
_COLUMNS = {"b": "time", "a": "url", "m": "mime", "s": "status", "k": "digest", "g": "filename"}
_COLUMNS |= {"S": "length", "n": "length", "V": "offset", "v": "offset"}
SUFFIXES = (".cdx", ".cdxj")
_SPOTS, _STRETCH = 64, 2048  # a sample reads so many bytes at each of so many places
_BLANK = re.compile(r"\s")


class IndexLine(msgspec.Struct, gc=False):
    """One line of an index."""

    url: str = ""
    mime: str = ""
    status: str | int = ""
    digest: str = ""
    length: str | int = ""
    offset: str | int = ""
    filename: str = ""
    key: str = ""
    time: str = ""
    method: str = ""
    requestBody: str = ""  # as pywb spells it

    @property
    def lookup_url(self) -> str:
        """With the method and the body, if it is no GET."""
        return lookup_url(self.url, query_of_fields(self.method, self.requestBody)) if self.method else self.url

    @property
    def is_revisit(self) -> bool:
        return self.mime == "warc/revisit"


_decode = msgspec.json.Decoder(IndexLine).decode


def bare(digest: str) -> str:
    return digest.rpartition(":")[2]


@dataclass
class IndexFormat:
    legend: str = ""  # empty for CDXJ
    keys: str = "surt"  # or openwayback, host, url
    labelled: bool = True  # digests start with sha1:
    newline: str = "\n"
    header: bytes = b""
    keys_known: bool = False  # its lines leave no doubt about `keys`

    @classmethod
    def of(cls, path: Path) -> "IndexFormat":
        with path.open("rb") as file:
            header, line = b"", file.readline(1 << 20)
            while line.startswith((b" CDX", b"CDX ", b"!")):
                header, line = header + line, file.readline(1 << 20)
            try:
                return cls.guess(header, line, path.suffix == ".cdx", _sample(file, len(header)))
            except ValueError as error:
                raise InputError(f"{path}:{header.count(10) + 1}: {error}") from None

    @classmethod
    def guess(cls, header: bytes, line: bytes, classic: bool = False, sample: Iterable[bytes] = ()) -> "IndexFormat":
        form = cls(header=header, newline="\r\n" if (line or header).endswith(b"\r\n") else "\n")
        if header.lstrip().startswith(b"CDX"):
            form.legend = "".join(header.decode("latin-1").splitlines()[0].split()[1:])
        elif b" {" not in line and (line or classic):
            form.legend = _LEGENDS.get(len(line.split()) or 11, "?")
        if form.legend and not ({"b", "g"} <= set(form.legend) and {"V", "v"} & set(form.legend)):
            raise ValueError("neither CDXJ nor a CDX that gives time, file and offset")
        form.labelled = not form.legend
        if line:
            found = [form.parse(line), *form.readable(sample)]
            if digests := [each.digest for each in found if each.digest]:
                form.labelled = 2 * sum(":" in digest for digest in digests) > len(digests)
            styles = possible_styles((each.key, each.lookup_url) for each in found)
            if not form.legend and len(styles) > 1:  # OpenWayback reads no CDXJ
                styles = [style for style in styles if style != "openwayback"]
            form.keys, form.keys_known = styles[0], len(styles) == 1
        return form

    def parse(self, line: bytes) -> IndexLine:
        """Raises ValueError."""
        if not self.legend:
            key, time, rest = line.split(b" ", 2)
            capture = _decode(rest)
            capture.key, capture.time = key.decode(errors="replace"), time.decode()
            return capture
        values = line.decode(errors="replace").split()
        if len(values) < len(self.legend) - 1:
            raise ValueError(f"{len(values)} columns, where the legend has {len(self.legend)}")
        named = {
            _COLUMNS[letter]: value
            for letter, value in zip(self.legend, values, strict=False)
            if letter in _COLUMNS and value != "-"
        }
        return IndexLine(**{"url": values[0], "key": values[0]} | named)

    def readable(self, lines: Iterable[bytes]) -> Iterator[IndexLine]:
        for line in lines:
            with suppress(ValueError):
                yield self.parse(line)

    def key(self, url: str, surt_key: str) -> str:
        return key_in(self.keys, url, surt_key)

    def line(self, capture: IndexLine) -> bytes:
        """`capture.key` is a SURT."""
        values = msgspec.structs.asdict(capture)
        values["digest"] = capture.digest if self.labelled else bare(capture.digest)
        key, time = self.key(capture.lookup_url, values.pop("key")), values["time"]
        if self.legend:
            rest = (
                _BLANK.sub("%20", str(values.get(_COLUMNS.get(letter, ""), ""))) or "-" for letter in self.legend[1:]
            )
            return f"{key} {' '.join(rest)}{self.newline}".encode()
        fields = {name: value for name, value in values.items() if value != "" and name != "time"}
        return f"{key} {time} {json.dumps(fields)}{self.newline}".encode()


def _sample(file: IO[bytes], start: int) -> Iterator[bytes]:
    """Lines from all over the file, since those that sort first are often not typical."""
    span = max(file.seek(0, 2) - start - _STRETCH, 0)
    file.seek(start)
    for spot in range(_SPOTS):
        if (place := start + span * spot // (_SPOTS - 1)) > file.tell():
            file.seek(place)
            file.readline()
        yield from filter(bytes.strip, file.readlines(_STRETCH))


def index_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix in SUFFIXES and path.is_file())


def read_index(path: Path) -> Iterator[tuple[int, bytes, IndexLine]]:
    """Each line with its number."""
    form = IndexFormat.of(path)
    with path.open("rb") as file:
        file.seek(len(form.header))
        for number, line in enumerate(file, form.header.count(10) + 1):
            try:
                if line.strip():
                    yield number, line, form.parse(line)
            except ValueError as error:
                raise InputError(f"{path}:{number}: not an index line: {error}") from None
