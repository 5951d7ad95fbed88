"""Says what to do with a file that no importer recognises only because of how it was saved."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

_SPLIT = "it is part of a split zip. Unpack the whole, and import the folder"
_BY_START = {
    (
        BOM_UTF16_LE,
        BOM_UTF16_BE,
    ): "it is in UTF-16, as PowerShell's > saves it. Convert it, as by `iconv -f UTF-16 -t UTF-8`",
    (b"PK\x07\x08",): _SPLIT,
    (b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!"): (
        "it is packed, and not with gzip or zip. Unpack it first"
    ),
}


def advice_on_file(path: Path, start: bytes) -> str:
    """Empty if there is none."""
    if path.suffix.lower() == ".zip" and any(path.with_suffix(ending).exists() for ending in (".z01", ".Z01")):
        return _SPLIT
    return next((advice for starts, advice in _BY_START.items() if start.startswith(starts)), "")


def advice_on_members(names: list[str]) -> str:
    """Of a zip or a tar."""
    is_nested = any(name.lower().endswith((".zip", ".tar", ".tgz", ".tar.gz")) for name in names)
    return "a zip or tar inside it is not opened. Unpack it, and import the folder" if is_nested else ""
