"""The commands of the manual of 0.1.0, as it wrote them."""

import csv
import shlex

import click
import openpyxl
import pytest

from socialcrawl.cli.main import cli

OPTIONS = {
    "audit": "--sample --all --dry-run --set --store --connect-to",
    "check": "--links --store --connect-to",
    "crawl": "-o --output --contact --lang --country --radius --box --polygon --platform --column --metadata --strict --dedupe-against --heritrix-action --set --note --workers --store --connect-to --since --until --dry-run",
    "demo": "",
    "export": "--format -o --output --seed --platform --harvest --where --since --until --include-deleted --include-context --store",
    "merge": "--folder --index --acl --index-api --dry-run --undo",
    "rebuild": "",
    "replay": "--port --pywb",
    "restore": "--reason --store",
    "run-due": "-v --verbose --connect-to",
    "seeds": "--json --platform --column --metadata --strict",
    "status": "--store",
    "stream": "-o --output --contact --lang --country --radius --box --polygon --platform --column --metadata --strict --dedupe-against --heritrix-action --set --note --workers --store --connect-to --for",
    "verify": "--against",
    "why": "--store",
    "withdraw": "--reason --store",
}
# Each with its exit status: the sheet takes the place of all earlier seeds.
# test_views, test_merge and test_stores run `replay`, the OutbackCDX merge and `--store`.
COMMANDS = """
0 seeds seeds.txt
0 crawl seeds.txt -o first --contact https://your.library/crawl --set limits.posts=200
0 why first https://bsky.app/profile/bsky.app
0 export first --format csv -o posts.csv
0 crawl -o first
0 crawl seeds.txt -o set/denmark --contact https://example.org/crawl
0 stream seeds.txt -o set/denmark --for 1s
0 export set/denmark --format csv --platform bluesky --since 2020-01-01 -o bluesky.csv
3 crawl politicians.xlsx -o set/denmark --metadata party,constituency
0 export set/denmark --format csv --where party=Green -o green.csv
3 crawl politicians.xlsx topics.txt -o set/denmark --lang da,fo --country DK,FO
0 status set
0 check set/denmark
0 audit set/denmark --sample 400
0 run-due set
0 merge set/denmark pywb/collections/main
0 merge set/denmark warcs --index cdx/index.cdx
0 withdraw set https://x.com/example_name --reason "court order"
0 restore set https://x.com/example_name
0 rebuild set/denmark
0 verify set/denmark
"""


@pytest.mark.parametrize("name", OPTIONS)
def test_each_command_still_has_its_options(name):
    command = cli.get_command(click.Context(cli), name)
    assert set(OPTIONS[name].split()) <= {option for param in command.params for option in param.opts}


@pytest.mark.slow
def test_the_commands_still_run(user, world):
    world.post(world.person("bluesky", "bsky.app"), "sky")
    world.post(world.person("x", "example_name"), "green")
    (user.folder / "seeds.txt").write_text("@bsky.app\n")
    (user.folder / "topics.txt").write_text("x search klima\n")
    book = openpyxl.Workbook()
    for row in (["Twitter", "party", "constituency"], ["https://x.com/example_name", "Green", "Fyn"]):
        book.active.append(row)
    book.save(user.folder / "politicians.xlsx")
    for folder in ("pywb/collections/main/archive", "pywb/collections/main/indexes", "warcs", "cdx"):
        (user.folder / folder).mkdir(parents=True)
    (user.folder / "cdx/index.cdx").write_text(" CDX N b a m s k r M S V g\n")
    for status, name, *words in map(shlex.split, COMMANDS.strip().splitlines()):
        offline = user.offline if "--connect-to" in OPTIONS[name] else []
        user.run(name, *words, *offline, expect=int(status))
    for name, text in (("posts", "sky"), ("bluesky", "sky"), ("green", "green")):
        with (user.folder / f"{name}.csv").open() as file:
            assert [row["text"] for row in csv.DictReader(file)] == [text]
    assert "example_name" in (user.folder / "cdx/index.cdx").read_text()
