"""How well two screenshots match."""

from io import BytesIO

from PIL import Image, ImageChops

_SIZE = 160, 100  # so small that a font's edges make no difference
_NOTICED = 12  # of 255 shades


def likeness(one: bytes, other: bytes) -> float:
    """The share that is alike of all that is not background in either. Or else a blank page would pass for most."""
    first, second = (Image.open(BytesIO(png), formats=["PNG"]).convert("L").resize(_SIZE) for png in (one, other))
    shades = first.histogram()
    background = Image.new("L", _SIZE, shades.index(max(shades)))
    drawn = ImageChops.lighter(ImageChops.difference(first, background), ImageChops.difference(second, background))
    different = ImageChops.difference(first, second)
    return 1 - _noticed(different) / max(_noticed(drawn), _noticed(different), 1)


def _noticed(difference: Image.Image) -> int:
    return sum(difference.histogram()[_NOTICED:])
