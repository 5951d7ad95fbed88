"""A form that could not be taken, since its login or token had ended. What was typed in it is shown, to be copied."""

from django.http import HttpRequest

from socialcrawl.web.served import served_set
from socialcrawl.web.sizes import USUAL

_NOT_TYPED = ("csrfmiddlewaretoken", "reading", "next")


def typed_in(request: HttpRequest) -> list[tuple[str, str]]:
    """Empty unless the form was on a page of ours, so that no other site can put words on one."""
    is_ours = request.method == "POST" and request.headers.get("Origin") == served_set().config.url
    if not is_ours or int(request.META.get("CONTENT_LENGTH") or 0) > USUAL:
        return []
    sent = request.POST.dict()
    typed = (name for name in sent if not (name in _NOT_TYPED or "password" in name or name.startswith("initial-")))
    return [(name, str(sent[name])) for name in typed if sent[name] and sent[name] != sent.get(f"initial-{name}")]
