"""A WARC that is read in parts gives what it gives when it is read straight through."""

import gzip
import random

import pytest

from socialcrawl.warc import file_check
from socialcrawl.warc.scan import Damage, scan


def record(number, block, level):
    head = f"WARC/1.1\r\nWARC-Type: resource\r\nWARC-Record-ID: <urn:n:{number}>\r\nWARC-Date: 2026-01-01T00:00:00Z\r\n"
    wrong = "WARC-Block-Digest: sha1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\r\n" * (number % 7 == 0)
    return gzip.compress(f"{head}{wrong}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n", level)


@pytest.mark.parametrize("seed", range(40))
def test_parts_make_no_difference_even_with_warcs_inside_records_or_damage(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)

    def block():
        inner = b"".join(record(1, draw.randbytes(900), 6) for _ in range(draw.randrange(30)))
        return draw.choice([inner, draw.randbytes(draw.randrange(9000)), b"words " * draw.randrange(300_000)])

    blocks = [block() for _ in range(40)]
    members = [record(n, each, 6 if each.startswith(b"words") else 0) for n, each in enumerate(blocks)]
    data = bytearray(b"".join(members))
    if seed % 3 == 1:
        data[draw.randrange(len(data))] ^= 0x55
    elif seed % 3 == 2:
        del data[draw.randrange(len(data)) :]
    (path := tmp_path / "a.warc.gz").write_bytes(data)
    straight, damage = [], ""
    try:
        for each in scan(path):
            straight.append(each)
    except Damage as error:
        damage = f"{path} at offset {error.offset}: {error}"
    assert seed % 3 or [each.end - each.offset for each in straight] == list(map(len, members))
    monkeypatch.setattr(file_check, "PART", 3000)
    rows = []
    [file] = file_check.checked_files([path], [""], rows.extend)
    assert [row[1] for row in rows] == [each.offset for each in straight]
    assert (file.records, len(file.invalid), file.damage) == (
        len(straight),
        sum(bool(each.problem) for each in straight),
        damage,
    )
