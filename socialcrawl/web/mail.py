"""Mails each curator what is new and wrong in their collections, once."""

from itertools import islice

from django.contrib.auth.models import User
from django.core.mail import send_mail
from django.utils.translation import gettext as _

from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.web.access import roles_of
from socialcrawl.web.attention import alerts_of, failed_jobs
from socialcrawl.web.jobs import jobs_of
from socialcrawl.web.models import Mailed, Role
from socialcrawl.web.served import ServedCollection, served_set


def send_news(collections: dict[str, ServedCollection]) -> None:
    """Raises OSError if a mail is not taken, after it has tried the others."""
    alerts = {served: [alert for alert in alerts_of(served) if alert.key] for served in collections.values()}
    failure = None
    for user in User.objects.filter(is_active=True).exclude(email=""):
        own = [served for served, role in roles_of(user, collections).items() if role >= Role.CURATOR]
        lines = {
            f"{served.name}/{alert.key}": f"{served.title}: {alert.text}\n{served_set().config.url}{alert.url}"
            for served in own
            for alert in alerts[served]
        }
        for name in served_set().unreadable if user.is_superuser else ():
            lines[f"{name}/unreadable"] = f"{name}: {_('It cannot be read.')}\n{served_set().config.url}/"
        for alert in failed_jobs(None) if user.is_superuser else ():
            lines[f"/{alert.key}"] = f"{_('All collections')}: {alert.text}\n{served_set().config.url}{alert.url}"
        known = set(Mailed.objects.filter(user=user).values_list("alert", flat=True))
        # While a collection is at work, an alert may be gone only for the moment.
        busy = {served.name for served in own if not _is_at_rest(served)}
        if over := [key for key in known - lines.keys() if key.partition("/")[0] not in busy]:
            Mailed.objects.filter(user=user, alert__in=over).delete()
        if new := {key: line for key, line in lines.items() if key not in known}:
            try:
                send_mail(
                    _("socialcrawl: something needs your attention"), "\n\n".join(new.values()), None, [user.email]
                )
            except OSError as error:
                failure = error
            else:
                Mailed.objects.bulk_create(Mailed(user=user, alert=key) for key in new)
    if failure:
        raise failure


def _is_at_rest(served: ServedCollection) -> bool:
    try:
        return not (served.running or any(job.is_running for job in islice(jobs_of(served), 5))) and (
            served.is_digest_current or not served.is_harvested
        )
    except SocialcrawlError:
        return False
