"""Other people's indexes: CDX by its legend, and CDXJ."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from socialcrawl.util.errors import InputError

CDX11 = "NbamskrMSVg"
_LEGENDS = {11: CDX11, 9: "NbamskrVg", 10: "NbamskrMVg", 7: "Aebmngv", 8: "Aebmngvc"}
_COLUMNS = {"b": "time", "a": "url", "m": "mime", "s": "status", "k": "digest", "g": "filename"}
_COLUMNS |= {"S": "length", "n": "length", "V": "offset", "v": "offset"}
SUFFIXES = (".cdx", ".cdxj")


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

    @property
    def is_revisit(self) -> bool:
        return self.mime == "warc/revisit"


_decode = msgspec.json.Decoder(IndexLine).decode


def bare(digest: str) -> str:
    return digest.rpartition(":")[2]


@dataclass
class IndexFormat:
    legend: str = ""  # empty for CDXJ
    keys: str = "surt"  # or host, url
    labelled: bool = True  # digests start with sha1:
    newline: str = "\n"
    header: bytes = b""

    @classmethod
    def of(cls, path: Path) -> "IndexFormat":
        with path.open("rb") as file:
            header, line = b"", file.readline(1 << 20)
            while line.startswith((b" CDX", b"CDX ", b"!")):
                header, line = header + line, file.readline(1 << 20)
        try:
            return cls.guess(header, line, path.suffix == ".cdx")
        except ValueError as error:
            raise InputError(f"{path}:{header.count(10) + 1}: {error}") from None

    @classmethod
    def guess(cls, header: bytes, line: bytes, classic: bool = False) -> "IndexFormat":
        form = cls(header=header, newline="\r\n" if (line or header).endswith(b"\r\n") else "\n")
        if header.lstrip().startswith(b"CDX"):
            form.legend = "".join(header.decode("latin-1").splitlines()[0].split()[1:])
        elif b" {" not in line and (line or classic):
            form.legend = _LEGENDS.get(len(line.split()) or 11, "?")
        if form.legend and not ({"b", "g"} <= set(form.legend) and {"V", "v"} & set(form.legend)):
            raise ValueError("neither CDXJ nor a CDX that gives time, file and offset")
        form.labelled = not form.legend
        if line:
            first = form.parse(line)
            form.labelled = ":" in first.digest
            form.keys = (
                "url" if re.match(r"\w+://", first.key) else "surt" if re.match(r"[^/]*\)|\w+:", first.key) else "host"
            )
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

    def key(self, url: str, surt_key: str) -> str:
        if self.keys != "host":
            return url if self.keys == "url" else surt_key
        host, closed, rest = surt_key.partition(")")
        name, colon, port = host.partition(":")
        return ".".join(name.split(",")[::-1]) + colon + port + rest if closed else surt_key

    def line(self, capture: IndexLine) -> bytes:
        """`capture.key` is a SURT."""
        values = msgspec.structs.asdict(capture)
        values["digest"] = capture.digest if self.labelled else bare(capture.digest)
        key, time = self.key(capture.url, values.pop("key")), values["time"]
        if self.legend:
            rest = (
                str(values.get(_COLUMNS.get(letter, ""), "")).replace(" ", "%20") or "-" for letter in self.legend[1:]
            )
            return f"{key} {' '.join(rest)}{self.newline}".encode()
        fields = {name: value for name, value in values.items() if value != "" and name != "time"}
        return f"{key} {time} {json.dumps(fields)}{self.newline}".encode()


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
