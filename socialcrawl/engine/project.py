"""The Scrapy project, for `scrapy crawl socialcrawl` and scrapyd."""

BOT_NAME = "socialcrawl"
SPIDER_MODULES = ["socialcrawl.cli.spider"]
ADDONS = {"socialcrawl.engine.addon.Addon": 0}
TWISTED_REACTOR_ENABLED = False
LOG_LEVEL = "WARNING"
