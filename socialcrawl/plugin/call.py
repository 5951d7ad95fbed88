"""An HTTP request as plugins name it."""

from msgspec import Struct


class Call(Struct, frozen=True):
    """A GET, unless it has a body or names another method. A body is JSON, unless `headers` say otherwise.

    It is archived as it stands, so secrets belong in `Platform.authorize`.
    """

    url: str
    body: bytes | None = None
    method: str = ""
    headers: dict[str, str] = {}

    @property
    def verb(self) -> str:
        return self.method.upper() or ("GET" if self.body is None else "POST")
