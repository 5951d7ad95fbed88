"""The demo's population: a small Danish-speaking country, its neighbours, and their sites."""

import json
import random
from collections.abc import Callable
from importlib.resources import files

from socialcrawl.sandbox.phrases import ENDINGS, OPENINGS, SHORT
from socialcrawl.sandbox.registry import find_parts
from socialcrawl.sandbox.world import DAY, Message, Person, Resource, World

# Handle, languages written, location, and whether the account belongs to the nation.
_PEOPLE = [
    ("borgmester_bo", ["da"], "Århus, DK", True),
    ("havnefoged", ["da"], "Esbjerg", True),
    ("klima_karen", ["da"], "Kbh", True),
    ("cykel_carl", ["da"], "", True),
    ("lektor_lone", ["da"], "Earth", True),
    ("tosproget_tove", ["da", "en"], "", True),
    ("expat_erin", ["en"], "Copenhagen, Denmark", True),
    ("oyggja_oli", ["fo"], "Tórshavn", True),
    ("fjell_frida", ["nb"], "Bergen, Norge", False),
    ("ola_nabo", ["nb"], "", False),
    ("sven_granne", ["sv"], "Malmö", False),
    ("cheese_chuck", ["en"], "Denmark, Wisconsin", False),
]
# A site, and its language.
_SITES = [("avisen.example", "da"), ("havneblog.example", "da"), ("nabobladet.example", "nb"), ("globe.example", "en")]
_APP = "https://faergen.example/"
_APP_PAGE = """<!doctype html><html lang="da"><meta charset="utf-8"><title>Færgen</title>
<body style="font-family: sans-serif; max-width: 40em; margin: 2em auto"><script>
const add = (tag, fields) => document.body.append(Object.assign(document.createElement(tag), fields));
fetch(["api", "sejlplan"].join("/")).then((reply) => reply.json()).then((plan) => {
  add("h1", { textContent: plan.title });
  add("img", { src: plan.map, alt: "" });
  for (const note of plan.notes) add("p", { textContent: note });
});
</script>"""
_LABELS = {"nb": "no"}
_WRONG_LABELS = {"da": ["no", "und", "en"], "nb": ["da"]}
_VIDEO, _GONE = "https://media.sandbox.example/ferry.webm", "https://media.sandbox.example/photos/crane.svg"
_STYLE = """@import "type.css";
body { max-width: 40rem; margin: 2rem auto; padding: 0 1rem; } img { max-width: 100%; height: auto; }"""

SHARES = {name: part.demo for name, part in find_parts().items()}
SEEDS = "\n".join(
    [
        "# The demo's seeds. Every account and site is made up.",
        *(seed for share in SHARES.values() for seed in share.seeds),
        "avisen.example\n",
    ]
)


class Country:
    def __init__(self, world: World) -> None:
        self.world = world
        self._random = random.Random(1)
        self._languages: dict[Person, list[str]] = {}
        self._articles = self._build_sites()
        for platform, share in SHARES.items():
            if share.handle:
                self._populate(platform, share.handle, share.locations)
            if share.album:
                self._album(platform)

    def named(self, name: str) -> list[Person]:
        """Someone's accounts, in the order of the platforms."""
        return [person for person in self.world.people if person.name == name]

    def sentence(self, language: str) -> str:
        return f"{self._random.choice(OPENINGS[language])} {self._random.choice(ENDINGS[language])}"

    def _build_sites(self) -> dict[str, list[str]]:
        articles: dict[str, list[str]] = {language: [] for language in OPENINGS}
        for host, language in _SITES:
            root = f"https://{host}"
            self.world.redirect(f"http://{host}/", f"{root}/")
            self.world.page(f"{root}/robots.txt", "User-agent: *\nDisallow: /intern/\n", "text/plain")
            self.world.page(f"{root}/style.css", _STYLE, "text/css")
            self.world.page(f"{root}/type.css", "body { font: 1.1rem/1.5 Georgia, serif; }", "text/css")
            for path in ("/", *(f"/artikel/{number}" for number in range(1, 6))):
                self._page(root, path, language)
                articles[language].append(root + path)
        return articles

    def _page(self, root: str, path: str, language: str) -> None:
        title = self._random.choice(OPENINGS[language]).rstrip(",")
        text = "".join(f"<p>{self.sentence(language)} {self.sentence(language)}</p>" for _ in range(3))
        picture = self.world.image(f"{root}/billeder{path.rstrip('/')}/top.svg")
        self.world.page(
            root + path,
            f'<!doctype html><html lang="{language}"><meta name="viewport" content="width=device-width">'
            f'<title>{title}</title><link rel="stylesheet" href="/style.css"><h1>{title}</h1>'
            f'<img src="{picture}" alt="">{text}<a href="/">{root[8:]}</a></html>',
        )

    def _populate(self, platform: str, spell: Callable[[str], str], locations: bool) -> None:
        people = []
        for handle, languages, location, national in _PEOPLE:
            place = location if locations else ""
            national = national and bool(place or languages != ["en"])
            person = self.world.person(platform, spell(handle), location=place, national=national)
            person.name = handle.replace("_", " ").title()
            self._languages[person] = languages
            people.append(person)
        earlier: list[Message] = []
        for turn in range(12):
            for number, person in enumerate(people):
                ago = 6 * DAY - (turn * len(people) + number) * 3300 - self._random.random() * 600
                earlier.append(self.chatter(person, people, earlier, ago, turn))

    def add_showpieces(self) -> dict[str, Message]:
        """A long thread, a poll, a video, a photo that is gone, a page that scripts build, and a post that will be edited."""
        world, platform = self.world, next((name for name, share in SHARES.items() if share.showpieces), "")
        people = [
            person for person in self._languages if person.platform == platform and self._languages[person] == ["da"]
        ]
        if not people:
            return {}
        world.resources[_VIDEO] = Resource((files(__package__) / "ferry.webm").read_bytes(), "video/webm")
        made = {
            "thread": world.post(people[0], "Hvad skal der ske med den gamle havn? Skriv jeres forslag her.", DAY),
            "edit": world.post(people[0], "Byrådet har besluttet at lukke havnen fra den første maj.", 9000),
            "poll": world.post(
                people[0], "Skal vi have en bro eller en tunnel?", 8000, poll={"Bro": 412, "Tunnel": 288}
            ),
            "video": world.post(people[0], "Her sejler færgen ud af havnen.", 7000, video=_VIDEO),
            "photo": world.post(people[0], "Se den nye kran på kajen.", 6000, images=[_GONE], alt="En gul kran"),
        }
        del world.resources[_GONE]
        world.post(people[0], "Her er den nye sejlplan for færgen.", 5000, links=[self._script_built_page()])
        answers = [made["thread"]]
        for number in range(45):
            parent = self._random.choice([answers[0], *answers[-2:]])
            answers.append(
                world.post(people[number % len(people)], self.sentence("da"), DAY - 600 * (number + 1), reply_to=parent)
            )
        return made

    def _script_built_page(self) -> str:
        notes = [self.sentence("da") for _ in range(6)]
        timetable = {"title": "Sejlplan for færgen", "notes": notes, "map": self.world.image(f"{_APP}kort.svg")}
        self.world.page(f"{_APP}api/sejlplan", json.dumps(timetable), "application/json")
        return self.world.page(_APP, _APP_PAGE)

    def _album(self, platform: str) -> None:
        person = self.world.person(platform, "havnefoto")
        for number in range(4):
            photo = f"https://media.sandbox.example/{platform}/{number}.svg"
            self.world.post(person, self.sentence("da"), number * DAY + 500, images=[photo], point=(8.45, 55.47))

    def chatter(self, person: Person, people: list[Person], earlier: list[Message], ago: float, turn: int) -> Message:
        chance, languages = self._random.random, self._languages[person]
        language = languages[turn % len(languages)]
        message = self.world.post(person, self.sentence(language), ago, label=_LABELS.get(language, language))
        # A bilingual account's English posts carry no sign of the nation.
        message.national = person.national and (language != "en" or bool(person.location))
        alike = [
            m for m in earlier[-30:] if m.author is not person and not m.repost_of and m.label == message.label == "da"
        ]
        alike = [m for m in alike if m.national and len(m.text) > 20 and language == "da"]
        if turn == 5:
            message.text, message.label, message.national = self._random.choice(SHORT), "und", person.national
        elif turn == 7 and alike:
            message.repost_of, message.text = alike[-1], ""
            return message
        elif turn in (3, 9) and alike:
            message.reply_to, message.mentions = alike[0], [alike[0].author]
            alike[0].replies.append(message)
        elif turn == 10 and alike:
            message.quote_of = alike[-1]
        if chance() < 0.2 and language in _WRONG_LABELS:
            message.label = self._random.choice(_WRONG_LABELS[language])
        if turn % 4 == 0:
            message.tags = ["havnen", *(["klima"] if chance() < 0.6 else [])]
        if turn % 3 == 1:
            message.mentions = [
                *message.mentions,
                self._random.choice([other for other in people if other is not person]),
            ]
        if chance() < 0.4 and self._articles[language]:
            message.links = [self._random.choice(self._articles[language])]
        if chance() < 0.15:
            message.images = [self.world.image(f"https://media.sandbox.example/photos/{message.serial}.svg")]
        return message
