"""What the server knows beside the folders: who may do what, and what other systems have been told."""

from typing import ClassVar

from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import models
from django.utils.translation import gettext_lazy as _


class Role(models.IntegerChoices):
    READER = 1, _("Reader")
    CURATOR = 2, _("Curator")
    ADMINISTRATOR = 3, _("Administrator")


class Grant(models.Model):
    """It goes by the collection's id too, so that a later one of the same name does not inherit it."""

    user: "models.ForeignKey[User, User]" = models.ForeignKey(User, models.CASCADE)
    collection: "models.TextField[str, str]" = models.TextField()
    identity: "models.TextField[str, str]" = models.TextField()
    role: "models.IntegerField[int, int]" = models.IntegerField(choices=Role)
    objects: ClassVar["models.Manager[Grant]"]

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "collection"], name="one_role")]


class ReplayPass(models.Model):
    """Carries a login over to the origin of replay, and ends with it."""

    session: "models.ForeignKey[Session, Session]" = models.ForeignKey(Session, models.CASCADE)
    ticket: "models.TextField[str | None, str | None]" = models.TextField(null=True, unique=True)  # it works once
    cookie: "models.TextField[str, str]" = models.TextField(unique=True)
    issued: "models.FloatField[float, float]" = models.FloatField()
    objects: ClassVar["models.Manager[ReplayPass]"]


class Listing(models.Model):
    """A record of OAI-PMH. It is kept when its collection is no longer listed."""

    identity: "models.TextField[str, str]" = models.TextField(primary_key=True)
    collection: "models.TextField[str, str]" = models.TextField()
    datestamp: "models.TextField[str, str]" = models.TextField()
    elements: "models.TextField[str, str]" = models.TextField()  # as JSON; empty once it is deleted
    objects: ClassVar["models.Manager[Listing]"]


class Mailed(models.Model):
    user: "models.ForeignKey[User, User]" = models.ForeignKey(User, models.CASCADE)
    alert: "models.TextField[str, str]" = models.TextField()
    objects: ClassVar["models.Manager[Mailed]"]
