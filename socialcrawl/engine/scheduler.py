"""Scrapy's scheduler. It holds only what the frontier has found due."""

from collections import deque
from typing import Self

from scrapy import Request
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler

from socialcrawl.engine.attempt import attempt_of
from socialcrawl.engine.spider import HarvestSpider, spider_of


class Scheduler(BaseScheduler):
    def __init__(self, spider: HarvestSpider) -> None:
        self._spider = spider
        self._due: deque[Request] = deque()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(spider_of(crawler))

    def __len__(self) -> int:
        return len(self._due)

    def has_pending_requests(self) -> bool:
        return bool(self._due)

    def enqueue_request(self, request: Request) -> bool:
        attempt = attempt_of(request)
        if attempt and attempt.request is None:
            if attempt.ended:
                return False
            attempt.request = request
        elif self._spider.is_ours(request):
            return self._spider.queue_page(request)
        self._due.append(request)
        return True

    def next_request(self) -> Request | None:
        while self._due:
            request = self._due.popleft()
            attempt = attempt_of(request)
            if not (attempt and attempt.request is request and self._spider.done.is_set()):
                return request
        return None
