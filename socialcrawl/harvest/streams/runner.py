"""Starts a harvest's streams, and ends them when their time is up or the operator says so."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial

from socialcrawl.catalog.intake import Intake
from socialcrawl.fetch.client import Client
from socialcrawl.harvest.feeder import Feeder
from socialcrawl.harvest.inputs import RunOptions
from socialcrawl.harvest.session import Session
from socialcrawl.harvest.streams.checkpoint import StreamCheckpoint
from socialcrawl.harvest.streams.follower import Scrape, StreamFollower, to_the_end
from socialcrawl.harvest.streams.plan import Plan, plan_streams
from socialcrawl.harvest.streams.publisher import Publisher
from socialcrawl.harvest.streams.turns import refusing_turns, turn_is_wanted
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.rule import Verdict


async def follow_streams(feeder: Feeder, options: RunOptions, scrape: Scrape, refused: Mapping[Ref, Verdict]) -> None:
    session = feeder.committer.session
    while not (feeder.accounts_resolved.is_set() or session.ending.is_set()):
        await asyncio.sleep(0.005)
    plan = await feeder.on_store_thread(partial(plan_streams, session, refused))

    def note_gaps(intake: Intake) -> None:
        intake.changes.edit_harvest().gaps += plan.gaps

    def release(intake: Intake) -> None:
        intake.changes.edit_harvest().streaming = False

    await feeder.on_store_thread(partial(session.commit, note_gaps))
    client = Client(session.plugins.settings, options.connect_to)
    followers = [StreamFollower(feeder, client, scrape, *pair) for pair in plan.streams]
    for follower in followers:
        await follower.load()
    tasks = [asyncio.create_task(follower.run()) for follower in followers]
    over = asyncio.Event()
    publishing = asyncio.create_task(Publisher(feeder, options.store).run(over))

    async def close() -> None:
        over.set()
        for task in tasks:
            task.cancel()
        results = await asyncio.gather(*tasks, return_exceptions=True)
        client.close()
        for follower in followers:
            await follower.end()
        await publishing
        for result in results:
            if isinstance(result, Exception):
                raise result

    try:
        if tasks:
            session.say(f"Following {', '.join(f'{platform.name} {stream.name}' for platform, stream in plan.streams)}")
        await _wait(session, tasks, options.stream_for, _why_no_break(plan, options))
    finally:
        await to_the_end(close())
    await feeder.on_store_thread(partial(session.commit, release))


def _why_no_break(plan: Plan, options: RunOptions) -> str:
    if not options.may_restart:
        return "your Scrapy settings may not bear a second start"
    return next(filter(None, (StreamCheckpoint(*pair).cost_of_a_break for pair in plan.streams)), "")


async def _wait(session: Session, tasks: list[asyncio.Task[None]], seconds: float, no_break: str) -> None:
    end = time.monotonic() + seconds
    with refusing_turns(session.collection, no_break) if no_break else nullcontext():
        while not (all(task.done() for task in tasks) or session.ending.is_set()) and time.monotonic() < end:
            if not no_break and turn_is_wanted(session.collection):
                session.say("Making way for a crawl or a patch. The stream goes on after it.")
                session.makes_way = True
                session.ending.set()
            await asyncio.wait(tasks, timeout=min(0.1, end - time.monotonic()))
