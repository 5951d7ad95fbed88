"""Heritrix's reports, worked out from crawl.log."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from socialcrawl.reports.seeds import seed_outcomes
from socialcrawl.reports.summary import Summary
from socialcrawl.schema.crawl_log import DUPLICATE, RETRIED, token
from socialcrawl.schema.exchange import Status
from socialcrawl.schema.target import WEB
from socialcrawl.store import Store
from socialcrawl.util import urls
from socialcrawl.util.files import replacing

_DISREGARDED = {Status.ROBOTS, Status.OUT_OF_SCOPE, Status.BLOCKED, Status.QUOTA}
_HOST_COLUMNS = (
    "[#urls] [#bytes] [host] [#robots] [#remaining] [#novel-urls] [#novel-bytes] [#dup-by-hash-urls] "
    "[#dup-by-hash-bytes] [#not-modified-urls] [#not-modified-bytes]"
)


@dataclass(slots=True)
class Counts:
    urls: int = 0
    bytes: int = 0
    duplicates: int = 0
    duplicate_bytes: int = 0
    robots: int = 0
    remaining: int = 0


class LogTotals:
    def __init__(self, log: Path) -> None:
        self.all = Counts()
        self.hosts: dict[str, Counts] = defaultdict(Counts)
        self.types: dict[str, Counts] = defaultdict(Counts)
        self.codes: Counter[int] = Counter()
        self.sources: Counter[tuple[str, str]] = Counter()
        unfetched: dict[str, list[str]] = {}  # a resumed harvest may come back to these
        with log.open(encoding="ascii") as lines:
            for columns in (line.split() for line in lines if line.endswith("\n")):  # a harvest may be writing
                if int(columns[1]) <= 0:
                    unfetched[columns[3]] = columns[:4]
                elif RETRIED not in columns[11]:
                    unfetched.pop(columns[3], None)
                    self._add(columns)
        for columns in unfetched.values():
            self._add(columns)

    def _add(self, columns: list[str]) -> None:
        status, host = int(columns[1]), urls.host(columns[3])
        self.codes[status] += 1
        if status <= 0:
            self.hosts[host].robots += status == Status.ROBOTS
            self.hosts[host].remaining += status == Status.QUOTA
            return
        size, duplicate = int(columns[2]), DUPLICATE in columns[11]
        self.sources[columns[10], host] += 1
        for counts in (self.all, self.hosts[host], self.types[columns[6]]):
            counts.urls += 1
            counts.bytes += size
            if duplicate:
                counts.duplicates += 1
                counts.duplicate_bytes += size


def most_first(counts: dict[str, Counts]) -> list[tuple[str, Counts]]:
    return sorted(counts.items(), key=lambda item: (-item[1].urls, item[0]))


def write_reports(name: str, folder: Path, store: Store, summary: Summary) -> LogTotals:
    def write(report: str, header: str, rows: Iterable[str]) -> None:
        with replacing(folder / "reports" / f"{report}-report.txt") as out:
            out.write(f"{header}\n".encode())
            out.writelines(f"{row}\n".encode() for row in rows)

    totals = LogTotals(folder / "crawl.log")
    seeds: Counter[bool] = Counter()
    write("seeds", "[code] [status] [seed] [redirect]", _seed_rows(store, summary, seeds))
    write("hosts", _HOST_COLUMNS, (_host_row(host, counts) for host, counts in most_first(totals.hosts)))
    types = (f"{counts.urls} {counts.bytes} {mime}" for mime, counts in most_first(totals.types))
    write("mimetype", "[#urls] [#bytes] [mime-types]", types)
    write("responsecode", "[#urls] [rescode]", (f"{n} {code}" for code, n in totals.codes.most_common() if code > 0))
    sources = sorted(totals.sources.items(), key=lambda item: (item[0][0], -item[1]))
    write("source", "[source] [host] [#urls]", (f"{source} {host} {n}" for (source, host), n in sources))
    write("crawl", f"crawl name: {name}", _crawl_rows(summary, totals, seeds))
    return totals


def _seed_rows(store: Store, summary: Summary, crawled: Counter[bool]) -> Iterator[str]:
    for outcome in seed_outcomes(store) if summary.harvest.kind in ("crawl", "stream") else ():
        ref = outcome.seed.ref
        status = outcome.status if outcome.last_asked == summary.harvest.id else 0
        # For Heritrix any reply will do. But an API says "no such account" under HTTP 200.
        answered = status > 0 and (ref.platform == WEB or outcome.state != "failed")
        crawled[answered] += 1
        yield f"{status} {'CRAWLED' if answered else 'NOTCRAWLED'} {token(str(ref))} {outcome.redirect}".rstrip()


def _host_row(host: str, c: Counts) -> str:
    novel = f"{c.urls - c.duplicates} {c.bytes - c.duplicate_bytes}"
    return f"{c.urls} {c.bytes} {host} {c.robots} {c.remaining} {novel} {c.duplicates} {c.duplicate_bytes} 0 0"


def _crawl_rows(summary: Summary, totals: LogTotals, seeds: Counter[bool]) -> Iterator[str]:
    harvest, total = summary.harvest, totals.all
    duration = max((harvest.finished or 0) - harvest.started, 0.001)
    minutes, seconds = divmod(duration, 60)
    disregarded = sum(totals.codes[code] for code in _DISREGARDED)
    values = {
        "crawl status": "Finished",
        "duration": f"{minutes // 60:.0f}h{minutes % 60:.0f}m{int(seconds)}s{int(seconds % 1 * 1000)}ms",
        "seeds crawled": seeds[True],
        "seeds uncrawled": seeds[False],
        "hosts visited": sum(counts.urls > 0 for counts in totals.hosts.values()),
        "URIs processed": totals.codes.total(),
        "URI successes": total.urls,
        "URI failures": totals.codes.total() - total.urls - disregarded,
        "URI disregards": disregarded,
        "novel URIs": total.urls - total.duplicates,
        "duplicate-by-hash URIs": total.duplicates,
        "not-modified URIs": 0,
        "total crawled bytes": _amount(total.bytes),
        "novel crawled bytes": _amount(total.bytes - total.duplicate_bytes),
        "duplicate-by-hash crawled bytes": _amount(total.duplicate_bytes),
        "not-modified crawled bytes": _amount(0),
        "URIs/sec": f"{total.urls / duration:.2f}",
        "KB/sec": int(total.bytes / 1024 / duration),
    }
    return (f"{key}: {value}" for key, value in values.items())


def _amount(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{size} ({size / 1024**power:.{1 if power else 0}f} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]})"
