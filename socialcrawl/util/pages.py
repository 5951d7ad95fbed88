"""The one way that HTML is made: Jinja2, with everything escaped."""

from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


@cache
def _environment(package: str) -> Environment:
    return Environment(loader=PackageLoader(package), autoescape=True, undefined=StrictUndefined, auto_reload=False)


def render(package: str, template: str, **values: Any) -> bytes:
    return _environment(package).get_template(template).render(values).encode()


def macro(package: str, template: str, name: str) -> Callable[..., Markup]:
    return getattr(_environment(package).get_template(template).module, name)  # type: ignore[no-any-return]
