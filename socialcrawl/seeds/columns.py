"""Works out a table's header and which of its columns hold seeds."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from socialcrawl.seeds.cell import KEYS, Row
from socialcrawl.seeds.line import trimmed

ADDRESS = re.compile(r"(?i)(https?[:;/]|www\.|at://)\S+|([\w-]+\.)+[a-z]{2,}(:\d+)?(/\S*)?")
_HANDLE = re.compile(r"@\s?\w\S*")
_BIG_ID = re.compile(r"\d{16,19}|\d[.,]\d+[eE]\+?\d+")
_SEED_WORDS = {
    "url",
    "urls",
    "link",
    "links",
    "seed",
    "seeds",
    "website",
    "homepage",
    "hjemmeside",
    "web",
    "uri",
    "domain",
}
_HANDLE_WORDS = {
    "handle",
    "handles",
    "username",
    "usernames",
    "screenname",
    "brugernavn",
    "token",
    "account",
    "accounts",
    "user",
    "konto",
}
_MORE_WORDS = {
    "name",
    "navn",
    "screen",
    "profile",
    "profil",
    "page",
    "official",
    "personal",
    "address",
    "adresse",
    "social",
    "media",
}
_POST_WORDS = {"tweet", "post", "status"}
_PLATFORM_WORDS = {"platform", "service", "network", "medie"}
_HEADER_ROWS = 30


@dataclass
class Layout:
    header: Row | None = None
    seeds: dict[int, str] = field(default_factory=dict)  # column: the platform that its header names
    ids: dict[int, str] = field(default_factory=dict)  # column: the kind of thing that its numbers are
    platform: int | None = None  # the column that names each row's platform
    kind: int | None = None


def is_header_word(text: str) -> bool:
    return text.lower() in _SEED_WORDS | _HANDLE_WORDS | {"screen_name", "tweet_id"}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text.lower())) if len(text) < 60 else set()


class ColumnFinder:
    def __init__(self, platforms: Collection[str]) -> None:
        self._platforms = set(platforms)

    def looks_like_seed(self, row: Row, column: int) -> bool:
        text = trimmed(row.values[column])
        first, _, rest = text.partition(" ")
        spelled_out = first.lower() in self._platforms and rest.lower().startswith(("search ", "timeline ", "hashtag "))
        return column in row.links or spelled_out or bool(ADDRESS.fullmatch(first) or _HANDLE.fullmatch(text))

    def platform_in(self, name: str) -> str:
        return min(_words(name) & self._platforms, default="")

    def _heading(self, path: str) -> str:
        """What a nested key means: its last part, with any platform or aside that it stands under."""
        *parents, last = path.split(".")
        context = [part for part in parents if self.platform_in(part) or _is_aside(part)]
        if context and last.lower() == "name":  # beside site.handle, site.name is a display name
            context.append("display")
        return " ".join([*context, last])

    def _is_path(self, name: str) -> bool:
        """Such as social.handle, in a table that was made from JSON. It looks like a host."""
        return "/" not in name and "." in name and name.rpartition(".")[2].lower() in self._platforms

    def _role(self, name: str) -> str:
        name = self._heading(name) if self._is_path(name) else name
        words = _words(name)
        meaning = words - self._platforms - _MORE_WORDS
        if not words or ADDRESS.fullmatch(name) or name.startswith("@"):
            return ""
        if "id" in meaning and meaning <= {"id", "str", "user", "account", *_POST_WORDS}:
            return "id"
        if words & self._platforms and meaning <= _SEED_WORDS | _HANDLE_WORDS:
            return "named"
        if meaning and meaning <= _PLATFORM_WORDS:
            return "platform"
        if words in ({"kind"}, {"value"}):
            return words.pop()
        if meaning & _SEED_WORDS and meaning <= _SEED_WORDS | _HANDLE_WORDS:
            return "url"
        return "handle" if (meaning and meaning <= _HANDLE_WORDS) or words == {"screen", "name"} else ""

    def header(self, rows: Sequence[Row], wanted: Collection[str] = ()) -> Row | None:
        """The row with the most known names above the data. Title rows may stand over it."""
        if rows and rows[0].line == KEYS:
            return rows[0]
        best, score = None, (0, 0)
        for number, row in enumerate(rows[:_HEADER_ROWS]):
            filled = [column for column, value in enumerate(row.values) if value.strip()]
            known = [c for c in filled if self._role(row.values[c].strip()) or row.values[c].strip().lower() in wanted]
            # Among known names, one with a dot is a path rather than a host.
            paths = any(self._is_path(row.values[c].strip()) for c in known)
            unknown = [c for c in filled if c in row.links or (c not in known and (not paths or "/" in row.values[c]))]
            if any(self.looks_like_seed(row, column) for column in unknown):
                if len(filled) > 1 or max(len(later.values) for later in rows) == 1:
                    break
                continue  # a title with a link in it
            # In a row of name, platform and handle, the platform's name is a value, not a heading.
            known = [
                c
                for c in known
                if not self._names_platforms(rows[number + 1 :], c)
                or row.values[c].strip().lower() not in self._platforms
            ]
            if known and (len(known), len(filled)) > score and (best is None or len(filled) > score[1]):
                best, score = row, (len(known), len(filled))
        return best

    def _names_platforms(self, rows: Sequence[Row], column: int) -> bool:
        values = [row.values[column].strip().lower() for row in rows if len(row.values) > column]
        return 2 * sum(value in self._platforms for value in values) > len(values)

    def _share(self, rows: Sequence[Row], column: int) -> float:
        filled = [row for row in rows if len(row.values) > column and len(row.values[column].strip()) > 3]
        return sum(self.looks_like_seed(row, column) for row in filled) / (len(filled) or 1)

    def layout(self, rows: Sequence[Row], chosen: Collection[str], kept: Collection[str], alone: bool) -> Layout:
        """`chosen` and `kept` are the names, in lower case, of the seed and metadata columns that were asked for."""
        layout = Layout(self.header(rows, {*chosen, *kept}))
        names = [name.strip() for name in layout.header.values] if layout.header else []
        data = [row for row in rows if not layout.header or row.line > layout.header.line]
        width = max(len(row.values) for row in rows)
        names += [""] * (width - len(names))
        headings = [self._heading(name) for name in names] if rows[0].line == KEYS else names
        roles = [self._role(name) for name in headings]
        layout.platform = next(
            (c for c in range(width) if roles[c] == "platform" or self._names_platforms(data, c)), None
        )
        layout.kind = roles.index("kind") if "kind" in roles and "value" in roles else None
        columns = [c for c in range(width) if names[c].lower() in chosen or str(c + 1) in chosen]
        if not columns:
            free = [c for c in range(width) if names[c].lower() not in kept and c != layout.platform]
            columns = [
                c
                for c in free
                if roles[c] in ("named", "url")
                or (self._share(data, c) > 0.5 and (not names[c] or roles[c] or not _is_aside(headings[c])))
            ]
            columns += [c for c in free if c not in columns and roles[c] == "value" and layout.kind is not None]
            # Beside a column of URLs, "Account name" holds display names.
            columns += [c for c in free if c not in columns and roles[c] == "handle" and self._single_words(data, c)]
            columns = columns or [
                c for c in free if roles[c] == "id" and (_words(headings[c]) != {"id"} or self._big_ids(data, c))
            ]
            filled = {c for row in data for c, value in enumerate(row.values) if value.strip()}
            # One bare column is a list of handles, unless it is one sheet of several: then it is likely notes.
            columns = columns or (list(filled) if len(filled) == 1 and alone else [])
        for column in sorted(columns):
            words = _words(headings[column])
            layout.seeds[column] = self.platform_in(headings[column])
            if roles[column] == "id":
                layout.ids[column] = "post" if words & _POST_WORDS or words <= {"id", "str"} else "account"
        return layout

    @staticmethod
    def _values(rows: Sequence[Row], column: int) -> list[str]:
        return [value for row in rows if len(row.values) > column and (value := trimmed(row.values[column]))]

    def _single_words(self, rows: Sequence[Row], column: int) -> bool:
        values = self._values(rows, column)
        return sum(" " not in value or value[0] == "@" for value in values) > 0.7 * len(values)

    def _big_ids(self, rows: Sequence[Row], column: int) -> bool:
        return any(map(_BIG_ID.fullmatch, self._values(rows, column)))


def _is_aside(name: str) -> bool:
    """Columns that hold addresses but not seeds."""
    return bool(
        _words(name)
        & {
            "note",
            "notes",
            "comment",
            "comments",
            "source",
            "kilde",
            "photo",
            "image",
            "avatar",
            "description",
            "metadata",
        }
    )
