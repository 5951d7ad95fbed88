"""`import` beside `twarc2 csv`, on twarc's recorded pages."""

import json
import os
import re
from itertools import count
from pathlib import Path

from common import fresh, peer, report, socialcrawl, timed

SAMPLES = ("brexit", "noflat", "entities_test")


def repeated_pages(corpus, path, posts):
    """The same pages over and over, each time with other ids and handles. Gives how many posts it wrote."""
    files = (corpus / f"data/api/x/v2/twarc_{name}.jsonl" for name in SAMPLES)
    pages = [(line, len(json.loads(line)["data"])) for file in files for line in file.read_bytes().splitlines()]
    written = 0
    with path.open("wb") as out:
        for turn, (line, size) in ((turn, page) for turn in count(1) for page in pages):
            if written >= posts:
                break
            ids = re.sub(rb'"(\d_)?(\d{5,})"', lambda m, n=turn: b'"%s%d"' % (m[1] or b"", int(m[2]) + n * 7919), line)
            out.write(ids.replace(b'"username": "', b'"username": "%x' % turn) + b"\n")
            written += size
    return written


def imports(work):
    """import with views off beside twarc2 csv, at 100,000 posts and ten times that"""
    if not (corpus := os.environ.get("SOCIALCRAWL_CORPUS")):
        print("It needs the recorded pages that SOCIALCRAWL_CORPUS names.")
        return
    for wanted in map(int, os.environ.get("POSTS", "100000 1000000").split()):
        posts = repeated_pages(Path(corpus), work / "pages.jsonl", wanted)
        print(f"-- {posts:,} posts, {(work / 'pages.jsonl').stat().st_size / 1e6:,.0f} MB")
        theirs = timed([peer("twarc", "twarc2"), "--bearer-token", "-", "csv", "pages.jsonl", "out.csv"], cwd=work)
        report("twarc2 csv", theirs)
        (work / "out.csv").unlink()
        ours = timed(socialcrawl("import", work / "pages.jsonl", "-o", fresh(work / "c"), "--set", "warc.views=false"))
        report("import, to WARC, catalog and search index", ours, theirs, f"{ours.cpu / ours.seconds:.1f} cores")
