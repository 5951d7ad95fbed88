"""Starts a harvest's streams, and ends them when their time is up."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence

from socialcrawl.catalog.intake import Intake
from socialcrawl.config.guarded_platform import GuardedPlatform, GuardedStream
from socialcrawl.fetch.client import Client
from socialcrawl.harvest.feeder import Feeder
from socialcrawl.harvest.session import Session
from socialcrawl.harvest.streams.follower import Scrape, StreamFollower
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.rule import Verdict
from socialcrawl.plugin.stream import StreamSeed
from socialcrawl.schema.entry import Gap
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import SEEDS
from socialcrawl.store.lookup import bound_account


def _plan(session: Session, refused: Mapping[Ref, Verdict]) -> list[tuple[GuardedPlatform, GuardedStream]]:
    """Seeds that no stream can serve become gaps."""
    seeds: dict[str, list[StreamSeed]] = defaultdict(list)
    gaps = []
    for ref in (seed.ref for seed in session.store.scan(SEEDS) if seed.active and session.plugins.can_ask(seed.ref)):
        platform = session.plugins.platforms[ref.platform]
        account = bound_account(session.store, Ref(ref.platform, "timeline", ref.value))
        if ref.kind == "timeline" and not account:  # a failed lookup has made its own gap
            continue
        if ref in refused:
            gaps.append((str(ref), Gap("refused", str(refused[ref]))))
        else:
            id = account.account.id if account and ref.kind == "timeline" else ""
            if AccountKey(ref.platform, id) not in session.opened.withdrawals:
                seeds[platform.name].append(StreamSeed(ref, id))
    planned = []
    for name, own in seeds.items():
        platform = session.plugins.platforms[name]
        served = set()
        for stream in platform.streams(own):
            served |= set(stream.seeds)
            if missing := platform.missing_credentials("stream", stream.name):
                gaps += [(str(seed.ref), Gap("credentials", f"set {missing}")) for seed in stream.seeds]
            else:
                planned.append((platform, stream))
        gaps += [(str(seed.ref), Gap("no stream", "no stream carries it")) for seed in own if seed not in served]

    def record(intake: Intake) -> None:
        intake.changes.edit_harvest().gaps += gaps

    session.commit(record)
    return planned


async def follow_streams(
    feeder: Feeder, connect_to: Sequence[str], seconds: float, scrape: Scrape, refused: Mapping[Ref, Verdict]
) -> None:
    session = feeder.committer.session
    await feeder.accounts_resolved.wait()
    client = Client(session.plugins.settings, connect_to)
    planned = await feeder.on_store_thread(lambda: _plan(session, refused))
    tasks = [asyncio.create_task(StreamFollower(feeder, client, scrape, *pair).run()) for pair in planned]
    try:
        if tasks:
            session.say(f"Following {', '.join(f'{platform.name} {stream.name}' for platform, stream in planned)}")
            await asyncio.wait(tasks, timeout=None if seconds == float("inf") else seconds)
    finally:
        for task in tasks:
            task.cancel()
        results = await asyncio.shield(asyncio.gather(*tasks, return_exceptions=True))
        client.close()
    for result in results:
        if isinstance(result, Exception):
            raise result

    def release(intake: Intake) -> None:
        intake.changes.edit_harvest().streaming = False

    await feeder.on_store_thread(lambda: session.commit(release))
