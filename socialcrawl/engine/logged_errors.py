"""Scrapy only logs what goes wrong in a signal handler, a feed or a closing pipeline. Here that becomes a gap."""

import logging

from socialcrawl.engine.attempt import describe_fault, raised_by
from socialcrawl.harvest.session import Session
from socialcrawl.util.diagnostics import redacted


class _Reporter(logging.Handler):
    session: Session

    def emit(self, record: logging.LogRecord) -> None:
        faults, error = self.session.plugins.faults, record.exc_info[1] if record.exc_info else None
        if record.levelno < logging.ERROR:
            if record.name == "scrapy.middleware":  # a component that was asked for is disabled
                self.session.say(f"Scrapy: {redacted(record.getMessage())}")
        elif error:
            faults.pass_over(*raised_by(error), describe_fault(faults, error))
        elif record.name != "scrapy.downloadermiddlewares.retry":  # what it gives up on has an outcome of its own
            faults.pass_over("Scrapy", record.name, f"Scrapy: {redacted(record.getMessage())[:300]}")


_reporter = _Reporter(logging.WARNING)


def report_scrapy_errors(session: Session) -> None:
    _reporter.session = session
    logging.getLogger("scrapy").addHandler(_reporter)
