"""Follows docs/election.md: its spreadsheet, its commands and the output that it quotes."""

import csv
import json
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from library import THEN, Library, files_with, indexed, served, text_of

PAGE = (Path(__file__).parent.parent / "docs/election.md").read_text()
PHOTO = "https://photos.example/harbour.svg"
CARLA = "https://x.com/carla_eksempel"
FRONT_PAGE = "https://socialcrawl.invalid/election/"
FETCHING = ("crawl", "patch", "run-due")


@dataclass
class Step:
    words: list[str]
    quoted: list[str] = field(default_factory=list)
    status: int = 0


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def read_steps():
    steps, lines = [], iter("".join(blocks("console")).splitlines())
    for line in lines:
        if line == "$ echo $?":
            steps[-1].status = int(next(lines))
        elif line.startswith("$ "):
            program, *words = shlex.split(line[2:])
            assert program == "socialcrawl"
            steps.append(Step(words))
        else:
            steps[-1].quoted.append(line)
    return steps


class Reader:
    """Gives the page's commands in their order, and holds each to its exit status and the lines that are quoted."""

    def __init__(self, user):
        self.user, self.steps = user, read_steps()

    def gives(self, *commands):
        for command in commands:
            step = self.steps.pop(0)
            assert step.words[0] == command
            run = self.user.run(*step.words, *(self.user.offline if command in FETCHING else ()), expect=step.status)
            printed = run.err + run.out
            unread = iter(printed.splitlines())
            for line in step.quoted:
                pattern = ".*".join(map(re.escape, line.split("...")))
                assert any(re.fullmatch(pattern, found) for found in unread), f"{line!r} is not in\n{printed}"
        return printed


def populate(world):
    for ago, platform, handle, text, details in (
        (9000, "x", "anna_eksempel", "Vi vil bygge en ny havn, så færgen kan sejle hele året.", {}),
        (8000, "bluesky", "anna.example", "Her er vores plan for havnen.", {"images": [PHOTO]}),
        (7000, "mastodon", "bo@social.example", "Havnen er for dyr, og pengene skal gå til skolerne.", {}),
        (6000, "x", "carla_eksempel", "Jeg stiller op for at få flere rutebiler på landet.", {}),
        (5000, "x", "dan_eksempel", "Welcome to all our friends from abroad who follow the election.", {"label": "en"}),
        (4000, "bluesky", "vibeke.example", "Jeg ved endnu ikke, hvem jeg skal stemme på. #valg", {"tags": ["valg"]}),
        (
            3000,
            "bluesky",
            "ola.example",
            "Jeg vet ikke hva jeg skal stemme, men det blir nok noe annet enn sist. #valg",
            {"tags": ["valg"], "label": "no"},
        ),
    ):
        world.post(world.person(platform, handle), text, ago, **details)
    world.page("https://bo.example/", "<title>Bo</title><p>Stem på Bo")


@pytest.mark.slow
def test_the_election_walk_goes_as_the_page_says(user, world, sandbox):
    populate(world)
    photo = world.resources.pop(PHOTO)
    reader, sheet = Reader(user), user.folder / "candidates.csv"
    user.collection = user.folder / "collections/election"
    library = Library(user.folder, [CARLA])
    (user.folder / "pywb/collections").mkdir(parents=True)
    target = library.root.rename(user.folder / "pywb/collections/main")

    sheet.write_text(*blocks("csv"))
    reader.gives("seeds")
    wrong, right = re.search(r"Replace `(.+)` with `(.+)` in the file", PAGE).groups()
    sheet.write_text(sheet.read_text().replace(wrong, right))
    reader.gives("set", "add", "add", "set", "crawl")
    assert not sandbox.hits

    reader.gives("crawl", "why")
    assert (user.harvest / "report.html").is_file()
    assert user.texts() == ["Havnen", "Her", "Jeg", "Jeg", "Vi", "Welcome"]
    assert not files_with(rb"555-010\d", user.collection)

    reader.gives("gaps")
    world.resources[PHOTO] = photo
    reader.gives("patch", "gaps")
    assert photo.body in [record.payload for record in user.records("response") if record.url == PHOTO]

    asked = len(sandbox.hits)
    assert reader.gives("set", "run-due") == ""
    assert len(sandbox.hits) == asked

    reader.gives("search", "export")
    with (user.folder / "harbour.csv").open(encoding="utf-8-sig") as file:
        rows = sorted((row["Name"], row["Party"]) for row in csv.DictReader(file))
    assert rows == [("Anna Eksempel", "Harbour"), ("Anna Eksempel", "Harbour"), ("Dan Eksempel", "Harbour")]
    assert "Harbour" in json.dumps(json.loads((user.folder / "harbour.csv.statement.json").read_text())["filters"])

    reader.gives("merge")
    captures, shown = indexed(target), served(target)
    assert f"`{CARLA}`" in PAGE and f"`{FRONT_PAGE}`" in PAGE
    assert b"rutebiler" in text_of({key: answer for key, answer in shown.items() if key[1] == CARLA})
    assert FRONT_PAGE in [url for (_, url), (status, _) in shown.items() if status == 200]

    assert "pywb/collections/main" in reader.gives("locate")
    reader.gives("withdraw", "search")
    shown = served(target, captures)
    assert b"rutebiler" not in text_of(shown) and b"skolerne" in text_of(shown)
    assert shown[THEN, CARLA] == (200, f"theirs {CARLA}".encode())
    assert len(user.posts()) == 5
    assert files_with(b"rutebiler", user.collection / "archive")

    reader.gives("erase", "verify")
    assert not files_with(b"rutebiler|carla_eksempel|Carla", user.folder / "collections")
    assert not files_with(b"rutebiler", target)
    assert CARLA in sheet.read_text()
    assert not reader.steps

    # What the page promises of later harvests.
    world.post(world.find("x", "carla_eksempel"), "Flere rutebiler nu.", 60)
    world.post(world.find("x", "anna_eksempel"), "Husk at stemme på tirsdag.", 60)
    sheet.write_text(sheet.read_text() + "Eva Eksempel,School,555-0105,@eva_eksempel,,,\n")
    world.post(world.person("x", "eva_eksempel"), "Endelig er jeg også med.", 60)
    user.run("add", user.collection, sheet, "--metadata", "Name,Party")
    user.run("crawl", "-o", user.collection, *user.offline)
    assert user.texts() == ["Endelig", "Havnen", "Her", "Husk", "Jeg", "Vi", "Welcome"]
    assert not files_with(b"rutebiler|carla_eksempel|Carla", user.folder / "collections")
