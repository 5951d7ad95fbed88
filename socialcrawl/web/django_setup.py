"""Django's settings, which follow from the set and its serve.toml."""

import hashlib
import os
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.core.management import call_command

from socialcrawl.util.files import replacing
from socialcrawl.web import sizes
from socialcrawl.web.served import ServedSet

MAIL_PASSWORD = "SOCIALCRAWL_MAIL_PASSWORD"


def _secret(path: Path) -> str:
    if not path.exists():
        with replacing(path) as out:
            out.write(secrets.token_urlsafe(48).encode())
    return path.read_text()


def _security(served: ServedSet) -> dict[str, Any]:
    config, is_tls = served.config, served.config.url.startswith("https:")
    # Servers on one host share their cookies. With __Host-, no other host of the domain can set ours.
    cookie = f"{'__Host-' if is_tls else ''}socialcrawl-{hashlib.sha1(config.url.encode()).hexdigest()[:6]}"
    checks = "auth.password_validation"
    return {
        "SECRET_KEY": _secret(served.folder / "secret"),
        "ALLOWED_HOSTS": [*(urlsplit(url).hostname for url in (config.url, config.replay_url)), "127.0.0.1"],
        "SESSION_COOKIE_NAME": cookie,
        "SESSION_COOKIE_SECURE": is_tls,
        "SESSION_COOKIE_AGE": 7 * 24 * 3600,
        "CSRF_COOKIE_NAME": f"{cookie}-csrf",
        "CSRF_COOKIE_SECURE": is_tls,
        "CSRF_COOKIE_HTTPONLY": True,
        "CSRF_TRUSTED_ORIGINS": [config.url],
        "CSRF_FAILURE_VIEW": "socialcrawl.web.pages.errors.bad_token",
        "LOGIN_URL": "login",
        "LOGIN_REDIRECT_URL": "overview",
        "LOGOUT_REDIRECT_URL": "login",
        "AUTH_PASSWORD_VALIDATORS": [
            {"NAME": f"django.contrib.{checks}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
            {"NAME": f"django.contrib.{checks}.CommonPasswordValidator"},
        ],
        "DATA_UPLOAD_MAX_MEMORY_SIZE": sizes.SEEDS,
        "DATA_UPLOAD_MAX_NUMBER_FILES": 100,
    }


def _mail(served: ServedSet) -> dict[str, Any]:
    mail = served.config.mail
    return {
        "EMAIL_HOST": mail.host,
        "EMAIL_PORT": mail.port,
        "EMAIL_HOST_USER": mail.user,
        "EMAIL_HOST_PASSWORD": os.environ.get(MAIL_PASSWORD, ""),
        "EMAIL_USE_TLS": mail.security == "starttls",
        "EMAIL_USE_SSL": mail.security == "tls",
        "EMAIL_TIMEOUT": 20,
        "DEFAULT_FROM_EMAIL": mail.sender,
    }


def set_up_django(served: ServedSet) -> None:
    locale = served.folder / "locale"
    languages = ["en", *(path.parts[-3].lower().replace("_", "-") for path in locale.glob("*/LC_MESSAGES/django.mo"))]
    database = {"NAME": served.folder / "users.sqlite", "OPTIONS": {"timeout": 20, "transaction_mode": "IMMEDIATE"}}
    processors = ["django.template.context_processors.request", "django.contrib.messages.context_processors.messages"]
    settings.configure(
        SERVED_SET=served,
        ROOT_URLCONF="socialcrawl.web.urls",
        INSTALLED_APPS=[
            "socialcrawl.web",
            *(f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions", "messages")),
        ],
        MIDDLEWARE=[
            "socialcrawl.web.middleware.origins",
            "django.middleware.security.SecurityMiddleware",
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.locale.LocaleMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
            "socialcrawl.web.middleware.Desk",
            "socialcrawl.web.middleware.LoginRequired",
            "django.middleware.csrf.CsrfViewMiddleware",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {
                    "context_processors": [*processors, "socialcrawl.web.pages.frame.context"],
                    "builtins": ["django.templatetags.i18n", "socialcrawl.web.pages.filters"],
                },
            }
        ],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "CONN_MAX_AGE": None, **database}},
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        MESSAGE_STORAGE="django.contrib.messages.storage.cookie.CookieStorage",
        LANGUAGE_CODE="en",
        LANGUAGES=[(code, code) for code in languages],
        LOCALE_PATHS=[locale],
        TIME_ZONE="UTC",
        LOGGING_CONFIG=None,
        FILE_UPLOAD_TEMP_DIR=str(served.folder / "tmp"),
        **_security(served),
        **_mail(served),
    )
    django.setup()
    call_command("migrate", verbosity=0)
