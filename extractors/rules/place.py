"""Scope by place: a post's coordinates, its place, or its author's location."""

from collections.abc import Iterator, Sequence
from typing import Any

from socialcrawl.plugin import Author, Post, Rule, Scope, Verdict, accept, reject

from .areas import Point, areas_of
from .borders import countries, country_at
from .gazetteer import locate

_Evidence = tuple[str, str, Point | None]  # what it is, its country, its point


def places_of_post(post: Post, need_country: bool = True) -> Iterator[_Evidence]:
    if post.point and abs(post.point[0]) <= 180 and abs(post.point[1]) <= 90:
        country = country_at(*post.point) if need_country else ""
        yield f"the coordinates {post.point[1]:g}, {post.point[0]:g}", country, post.point
    elif post.country or post.place:
        named = [place for place in locate(post.place) if post.country in ("", place.country)]
        country = post.country or (named[0].country if named else "")
        yield f"the place {post.place or country!r}", country, named[0].point if named else None


def places_of_profile(author: Author) -> Iterator[_Evidence]:
    location = author.profile.location if author.profile else ""
    for place in locate(location) if location else ():
        yield f"the profile's location {location!r}", place.country, place.point


class PlaceRule(Rule):
    name = "place"
    order = 300

    def __init__(self, options: Any, scope: Scope) -> None:
        super().__init__(options, scope)
        self._areas = areas_of(scope)
        for code in scope.country:
            if code not in countries():
                raise ValueError(f"--country {code}: write ISO 3166-1 codes of two letters, such as DK or GB")

    @property
    def applies(self) -> bool:
        return self.scope.by_place

    def post(self, post: Post, author: Author) -> Verdict | None:
        return self._decide([*self._of_post(post), *places_of_profile(author)])

    def account(self, author: Author, posts: Sequence[Post]) -> Verdict | None:
        located = [found[0] for post in posts if (found := list(self._of_post(post)))]
        # One post from a holiday does not make an account ours.
        usual = located if 2 * sum(bool(self._match(evidence)) for evidence in located) > len(located) > 1 else []
        return self._decide([*places_of_profile(author), *usual])

    def _of_post(self, post: Post) -> Iterator[_Evidence]:
        return places_of_post(post, need_country=bool(self.scope.country))

    def _match(self, evidence: _Evidence) -> str:
        _, country, point = evidence
        if country in self.scope.country:
            return country
        return next((name for name, holds in self._areas.items() if point and holds(point)), "")

    def _decide(self, evidence: list[_Evidence]) -> Verdict | None:
        for found in evidence:
            if where := self._match(found):
                return accept(f"{found[0]}: in {where}")
        if self.scope.lang:  # language or place is enough
            return None
        if evidence:
            return reject(f"{evidence[0][0]}: {'in ' + evidence[0][1] if evidence[0][1] else 'elsewhere'}")
        unknown = "no coordinates, place or known location"
        return accept(f"{unknown}, and scope.keep_unplaced is set") if self.scope.keep_unplaced else reject(unknown)
