"""The country at a point: that of its time zone, except where a zone reaches into another country."""

from functools import cache

from .areas import Area, area_within
from .data import lines, pairs

_ANTARCTICA = -60  # its stations keep the time of their home countries


@cache
def _exceptions() -> dict[str, list[tuple[str, Area]]]:
    found: dict[str, list[tuple[str, Area]]] = {}
    for zone, country, *corners in map(str.split, (*lines("outlines.txt"), *lines("zone_parts.txt"))):
        ring = [(float(x), float(y)) for x, y in (corner.split(",") for corner in corners)]
        if len(ring) == 2:
            (west, south), (east, north) = ring
            ring = [(west, south), (east, south), (east, north), (west, north)]
        found.setdefault(zone, []).append((country, area_within([[[*ring, ring[0]]]])))
    return found


def countries() -> set[str]:
    return {*pairs("zones.txt").values(), *(country for parts in _exceptions().values() for country, _ in parts)}


def country_at(longitude: float, latitude: float) -> str:
    """Empty at sea."""
    from tzfpy import get_tz

    if latitude < _ANTARCTICA:
        return "AQ"
    zone = get_tz(longitude, latitude)
    for country, holds in _exceptions().get(zone, ()):
        if holds((longitude, latitude)):
            return country
    return pairs("zones.txt").get(zone, "")
