"""Writes tests/fixtures/format-1-losses.tar.gz: a collection in which release 0.1.0 lost things in silence.

Run it with today's Python, for the sandbox, and name one that has commit b3b7d01 installed:

    unshare -rm sh -c 'mount -t tmpfs none /srv && .venv/bin/python scripts/make_format_1_losses_fixture.py old/bin/python'
"""

import shutil
import sys

from aiohttp import web
from make_format_1_fixture import Release, pack

# isort: split
import format_1_losses as made
from format_1 import FIRST, HOME, HOUR

from socialcrawl.sandbox import Sandbox


def main() -> None:
    HOME.mkdir()
    try:
        with Sandbox() as sandbox:
            release, story = Release(sandbox, HOME, sys.argv[1]), made.Losses(sandbox.world)

            async def trouble(request, answer):
                if str(request.url) == made.FORBIDDEN:
                    return web.Response(status=403)
                if str(request.url) == made.DOWN or request.path == f"/2/users/{story.eva.id}/tweets":
                    return web.Response(status=503)
                return await made.cookie_wall(request, answer)

            sandbox.intercept = trouble
            (HOME / "seeds.txt").write_text(made.SEEDS)
            options = ["--contact", "https://example.org/crawl", "--since", made.SINCE, *release.offline]
            options += ["--set", "politeness.max_delay=0", "--set", "network.retry_delay=0.02"]
            for number in range(4):  # it gave a target up after three
                release.set_clock(FIRST + number * HOUR)
                print(
                    release.run("crawl", "seeds.txt", "-o", "denmark", *options, "--set", "warc.views=false").decode()
                )
            (HOME / "expected").mkdir()
            (HOME / "expected/before.jsonl").write_bytes(release.export())
            pack(HOME, made.FIXTURE)
    finally:
        shutil.rmtree(HOME)


if __name__ == "__main__":
    main()
