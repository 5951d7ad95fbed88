"""The operator's own Scrapy settings, on top of ours."""

import logging
import os

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, Settings
from scrapy.utils.conf import init_env
from scrapy.utils.misc import load_object

from socialcrawl.config.guard import FAULTS_OF_PLUGINS
from socialcrawl.engine import project
from socialcrawl.engine.spider import ADDON
from socialcrawl.harvest.inputs import RunOptions
from socialcrawl.util.diagnostics import RedactingFormatter, redacted, set_level
from socialcrawl.util.errors import InputError

_COMPONENTS = (
    "ADDONS",
    "DOWNLOADER_MIDDLEWARES",
    "DOWNLOAD_HANDLERS",
    "SPIDER_MIDDLEWARES",
    "ITEM_PIPELINES",
    "EXTENSIONS",
)
_NO_BEARING = ("LOG_", "EDITOR", "SETTINGS_MODULE", "PROJECT", "ADDONS", "BOT_NAME")
log = logging.getLogger(__name__)


def load_settings() -> Settings:
    """From the module that SCRAPY_SETTINGS_MODULE or scrapy.cfg names, if any."""
    settings = Settings()
    settings.setmodule(project)
    name = "scrapy.cfg"
    try:
        init_env(os.environ.get("SCRAPY_PROJECT", "default"))
        if name := os.environ.get("SCRAPY_SETTINGS_MODULE", ""):
            settings.setmodule(name)
    except FAULTS_OF_PLUGINS as error:
        log.info("The Scrapy settings %s do not load", name, exc_info=error)
        raise InputError(f"the Scrapy settings {name} do not load: {redacted(repr(error))}") from None
    settings.set("TWISTED_REACTOR_ENABLED", False, priority="cmdline")
    apply_log_level(settings)
    if path := settings["LOG_FILE"]:
        handler = logging.FileHandler(path, encoding="utf-8")
        handler.setFormatter(RedactingFormatter())
        logging.getLogger().addHandler(handler)
    return settings


def apply_log_level(settings: BaseSettings) -> None:
    """LOG_LEVEL holds for the diagnostic log too."""
    try:
        set_level(settings["LOG_LEVEL"])
    except (ValueError, TypeError) as error:
        raise InputError(f"LOG_LEVEL: {error}") from None


def note_in(options: RunOptions, settings: BaseSettings) -> None:
    """What a harvest must know of Scrapy's settings before it opens."""
    options.components = own_components(settings)
    if (settings.getpriority("USER_AGENT") or 0) >= SETTINGS_PRIORITIES["project"] and settings["USER_AGENT"]:
        options.from_scrapy["network.user_agent"] = settings["USER_AGENT"]


def own_components(settings: BaseSettings) -> list[str]:
    """The operator's, by name. Raises InputError for one that does not load, before any harvest is opened."""
    names = []
    for setting in _COMPONENTS:
        for key, value in settings.getdict(setting).items():
            path = value if setting == "DOWNLOAD_HANDLERS" else key
            if value is None or path == ADDON:
                continue
            try:
                component = load_object(path)
                names.append(f"{component.__module__}.{component.__qualname__}")
            except FAULTS_OF_PLUGINS as error:
                log.info("%s does not load", path, exc_info=error)
                raise InputError(f"{setting}: {path} does not load: {redacted(repr(error))}") from None
    return list(dict.fromkeys(names))


def is_customised(settings: BaseSettings) -> bool:
    """Whether any setting that bears on the crawl differs from ours."""
    changed = (
        name
        for name in map(str, settings)
        if (settings.getpriority(name) or 0) >= SETTINGS_PRIORITIES["project"] and not name.startswith(_NO_BEARING)
    )
    return bool(own_components(settings)) or any(settings[name] != getattr(project, name, None) for name in changed)
