"""Who may see and do what. Every page of a collection goes through `needs`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase

from socialcrawl.store.event_log import EventLog
from socialcrawl.web.models import Grant, Role
from socialcrawl.web.served import ServedCollection, served_set

View = Callable[..., HttpResponseBase]
Roles = dict[ServedCollection, Role]


def roles_of(user: User, collections: dict[str, ServedCollection] | None = None) -> Roles:
    """In the collections that they may see. An administrator of the set is one of each."""
    collections = served_set().collections if collections is None else collections
    if not user.is_active:
        return {}
    if user.is_superuser:
        return dict.fromkeys(collections.values(), Role.ADMINISTRATOR)
    granted = {
        (name, id): role
        for name, id, role in Grant.objects.filter(user=user).values_list("collection", "identity", "role")
    }
    found = ((served, granted.get((name, served.identity))) for name, served in collections.items())
    return {served: Role(role) for served, role in found if role}


def user_of(request: HttpRequest) -> User:
    return cast(User, request.user)


def roles(request: HttpRequest) -> Roles:
    if "socialcrawl.roles" not in request.META:
        request.META["socialcrawl.roles"] = roles_of(user_of(request))
    return cast(Roles, request.META["socialcrawl.roles"])


def collection_for(request: HttpRequest, name: str, role: Role) -> ServedCollection:
    """One that they have no role in is not there, for all that they can tell."""
    served = next((each for each in roles(request) if each.name == name), None)
    if served is None:
        raise Http404
    request.META["socialcrawl.collection"] = served
    if roles(request)[served] < role:
        raise PermissionDenied
    return served


def needs(role: Role) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, name: str, **more: Any) -> HttpResponseBase:
            return view(request, collection_for(request, name, role), **more)

        return guarded

    return decorate


def for_set_administrators(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **more: Any) -> HttpResponseBase:
        if not user_of(request).is_superuser:
            raise PermissionDenied
        return view(request, **more)

    return guarded


def may_create(request: HttpRequest) -> bool:
    is_curator = user_of(request).is_superuser or any(role >= Role.CURATOR for role in roles(request).values())
    return is_curator and served_set().is_set


def user_log() -> EventLog:
    """Of the changes to users. Those to a collection are in its own records/."""
    return EventLog(served_set().folder, "users")


def grant(user: User, served: ServedCollection, role: int) -> None:
    """0 takes their role away."""
    own = Grant.objects.filter(user=user, collection=served.name)
    if role != next(iter(own.filter(identity=served.identity).values_list("role", flat=True)), 0):
        details = {"user": user.username, "role": Role(role).name.lower() if role else "none"}
        user_log().append("role", details | {"collection": served.name})
        own.delete()
        if role:
            Grant.objects.create(user=user, collection=served.name, identity=served.identity, role=role)
