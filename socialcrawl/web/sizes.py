"""How large a request may be. waitress takes in a whole body before Django sees who sent it, so the headers must tell.

A page with a form for files puts a signed allowance into that form's address.
"""

from copy import copy
from urllib.parse import parse_qs

from django.core import signing
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser

USUAL = 2 << 20
SEEDS = 20 << 20
_PARAMETER = "allowance"
_LIFE = 7 * 24 * 3600  # as a login's
_MARGIN = 1 << 20  # within it, the refusal is a page of ours


def allowing(size: int) -> str:
    """The query of a form's address."""
    return f"?{_PARAMETER}={signing.dumps(size, salt=_PARAMETER)}"


def limit_of(query: str) -> int:
    try:
        return int(signing.loads(parse_qs(query)[_PARAMETER][0], salt=_PARAMETER, max_age=_LIFE))
    except (KeyError, signing.BadSignature):
        return USUAL


class _Parser(HTTPRequestParser):
    query: str

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.adj = copy(self.adj)
            self.adj.max_request_body_size = limit_of(self.query) + _MARGIN


class LimitedChannel(HTTPChannel):
    parser_class = _Parser
