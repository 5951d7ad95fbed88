"""Scope by a radius, a box or a GeoJSON polygon. Points are (longitude, latitude)."""

import json
import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from socialcrawl.plugin import Scope

Point = tuple[float, float]
Area = Callable[[Point], bool]
_EARTH_KM = 6371.0


def areas_of(scope: Scope) -> dict[str, Area]:
    """By the name that evidence gives them. Raises ValueError for one that makes no sense."""
    makers = {"radius": (_radius, scope.radius), "box": (_box, scope.box), "polygon": (_polygon, scope.polygon)}
    return {f"scope.{name}": make(text) for name, (make, text) in makers.items() if text}


def _numbers(name: str, text: str, form: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.lower().removesuffix("km").split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != form.count(",") + 1:
        raise ValueError(f"scope.{name} = {text!r}: write {form}")
    return numbers


def _radius(text: str) -> Area:
    latitude, longitude, km = _numbers("radius", text, "LATITUDE,LONGITUDE,KM")
    if not (abs(latitude) <= 90 and abs(longitude) <= 180 and km > 0):
        raise ValueError(f"scope.radius = {text!r} is not on the globe")

    def holds(point: Point) -> bool:
        a, b, across = map(math.radians, (latitude, point[1], point[0] - longitude))
        half = math.sin((b - a) / 2) ** 2 + math.cos(a) * math.cos(b) * math.sin(across / 2) ** 2
        return 2 * _EARTH_KM * math.asin(min(1, math.sqrt(half))) <= km

    return holds


def _box(text: str) -> Area:
    west, south, east, north = _numbers("box", text, "WEST,SOUTH,EAST,NORTH")
    if not (-90 <= south < north <= 90 and abs(west) <= 180 and abs(east) <= 180):
        raise ValueError(f"scope.box = {text!r} is not on the globe")
    width = east - west if east >= west else east - west + 360  # it may cross the date line
    return lambda point: south <= point[1] <= north and (point[0] - west) % 360 <= width


def _polygons(node: Any) -> Iterator[list[list[Point]]]:
    for child in node.get("features") or node.get("geometries") or filter(None, [node.get("geometry")]):
        yield from _polygons(child)
    if node["type"] in ("Polygon", "MultiPolygon"):
        for rings in node["coordinates"] if node["type"] == "MultiPolygon" else [node["coordinates"]]:
            yield [[(float(corner[0]), float(corner[1])) for corner in (*ring, ring[0])] for ring in rings]


def _polygon(path: str) -> Area:
    try:
        polygons = list(_polygons(json.loads(Path(path).read_text("utf-8-sig"))))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} cannot be read as GeoJSON: {error}") from None
    if not polygons or any(abs(x) > 180.01 or abs(y) > 90 for rings in polygons for ring in rings for x, y in ring):
        raise ValueError(f"{path} must hold a polygon in degrees of longitude and latitude (WGS 84)")
    return area_within(polygons)


def area_within(polygons: list[list[list[Point]]]) -> Area:
    """Each polygon is a list of closed rings."""
    # A border has many edges, and only those near a point's latitude can cross its ray.
    bands: dict[int, list[tuple[int, Point, Point]]] = {}
    for number, rings in enumerate(polygons):
        for a, b in (edge for ring in rings for edge in pairwise(ring)):
            for band in range(math.floor(min(a[1], b[1]) * 20), math.floor(max(a[1], b[1]) * 20) + 1):
                bands.setdefault(band, []).append((number, a, b))

    def holds(point: Point) -> bool:
        x, y = point
        inside: set[int] = set()
        for number, (x1, y1), (x2, y2) in bands.get(math.floor(y * 20), ()):
            if (y1 > y) != (y2 > y) and x < x1 + (y - y1) * (x2 - x1) / (y2 - y1):
                inside ^= {number}
        return bool(inside)

    return holds
