"""One order, with all that has been found to go with it."""

import math
from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct

from socialcrawl.collection.subjects import PrefixKey, Subject, subject_name
from socialcrawl.plugin.model import Post
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.util import times, urls

# The fields by which reposts are known.
REPOST_NAMES = ("handles", "words", "lasting_words", "authors", "posted", "spared")


class Withdrawal(Struct):
    subject: Subject
    urls: list[str] = []  # pages and media that go with it
    elsewhere: list[str] = []  # those that do in any collection of its set. They go unless another has a share here
    versions: list[str] = []  # the ids that a post has had through its edits
    handles: list[str] = []  # that an account has had, since a repost may give no more than that
    words: list[str] = []  # digests of a post's, since a repost may not name its original
    lasting_words: list[str] = []  # the fewer that an erasure keeps
    authors: list[str] = []  # the id and the @handles by which such a repost may name the post's author
    posted: list[str] = []  # when its versions were. No repost is older
    spared: list[str] = []  # reposts and namesakes that it does not take by a handle or by words
    is_repost: bool = False  # and so under the order on what it repeats
    until: float | None = None  # the end of an embargo
    under: str = ""  # the order that it was found to fall under, if it has none of its own
    address: str = ""  # of one that is under another order. Only one collection of a set may know it
    is_guess: bool = False  # it is under the order on a handle that only a file shows it with
    unheld: bool = False  # it is only a name, as nothing was held that it could be told by
    set_order: str = ""  # its id, if it was given to a set
    time: str = ""
    operator: str = ""
    reason: str = ""
    ends: dict[str, float] = {}  # of the orders on it, by their reasons, if there are several
    others: list[str] = []  # further orders on it that stand, each as it was `given`

    @property
    def is_under_its_name(self) -> bool:
        """Under an order that was given on itself, before it was held."""
        kind = "account " if isinstance(self.subject, AccountKey) else "post "
        return self.under.startswith(kind) and not self.is_repost

    @property
    def is_unmet(self) -> bool:
        """No handle or words of it are known, by which a repost could be told."""
        return self.unheld and isinstance(self.subject, PostKey | AccountKey) and not (self.handles or self.authors)

    def add_names(self, names: Mapping[str, Iterable[str]]) -> None:
        for field in REPOST_NAMES:
            setattr(self, field, sorted({*getattr(self, field), *names.get(field, ())}))

    def take_over(self, before: "Withdrawal") -> None:
        """From the order that stood on its subject. Only an embargo can be cut short, by one with the same reason."""
        self.urls = sorted({*before.urls, *self.urls})
        self.add_names(msgspec.structs.asdict(before))
        if before.under:
            return
        self.set_order = self.set_order or before.set_order
        own, self.ends = self.until, dict(before.ends or {before.reason: before.until or math.inf})
        earlier = self.ends.get(self.reason, 0)
        is_correction = self.reason and earlier != math.inf
        self.ends[self.reason] = max(own or math.inf, 0 if is_correction else earlier)
        self.until = None if (last := max(self.ends.values())) == math.inf else last
        self.reason += f" (until {times.iso(own)})" if own and own != self.until else ""
        self.others = [each for each in (*before.others, before.given) if each != self.given]

    def lies_under(self, prefix: PrefixKey) -> bool:
        url = urls.clean(self.address)
        return url is not None and prefix.covers(url)

    def is_older_than(self, repost: Post) -> bool:
        return not repost.created_at or min(self.posted, default="") <= repost.created_at

    @property
    def given(self) -> str:
        return f"{self.time[:10]} by {self.operator}" + (f": {self.reason}" if self.reason else "")

    def __str__(self) -> str:
        terms = (
            f"until {times.iso(self.until)}" if self.until else "",
            self.under and f"under the order on {self.under}",
        )
        given = "" if self.under else f" ({'; '.join([*self.others, self.given])})"
        return ", ".join(filter(None, (subject_name(self.subject), *terms))) + given
