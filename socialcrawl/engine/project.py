"""The Scrapy project. A settings module of your own starts with `from socialcrawl.engine.project import *`."""

BOT_NAME = "socialcrawl"
SPIDER_MODULES = ["socialcrawl.cli.spider"]
COMMANDS_MODULE = "socialcrawl.cli.scrapy_commands"
TWISTED_REACTOR_ENABLED = False
ASYNCIO_EVENT_LOOP = "uvloop.Loop"
LOG_LEVEL = "WARNING"
