"""Which streams carry which seeds."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from socialcrawl.config.guarded_platform import GuardedPlatform, GuardedStream
from socialcrawl.harvest.session import Session
from socialcrawl.harvest.streams.checkpoint import note_left_out
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.rule import Verdict
from socialcrawl.plugin.stream import StreamSeed
from socialcrawl.schema.entry import Gap
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import SEEDS
from socialcrawl.store.lookup import bound_account


class Plan(NamedTuple):
    streams: list[tuple[GuardedPlatform, GuardedStream]]
    gaps: list[tuple[str, Gap]]  # of the seeds that none can serve


def plan_streams(session: Session, refused: Mapping[Ref, Verdict]) -> Plan:
    seeds: dict[str, list[StreamSeed]] = defaultdict(list)
    gaps, left_out = [], []
    for ref in (seed.ref for seed in session.store.scan(SEEDS) if seed.active and session.plugins.can_ask(seed.ref)):
        platform = session.plugins.platforms[ref.platform]
        account = bound_account(session.store, Ref(ref.platform, "timeline", ref.value))
        if ref.kind == "timeline" and not account:  # a failed lookup has made its own gap
            left_out.append(ref)
            continue
        if ref in refused:
            gaps.append((str(ref), Gap("refused", str(refused[ref]))))
        else:
            id = account.account.id if account and ref.kind == "timeline" else ""
            if AccountKey(ref.platform, id) not in session.opened.withdrawals:
                seeds[platform.name].append(StreamSeed(ref, id))
    if left_out:
        session.commit(partial(note_left_out, left_out))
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
    return Plan(planned, gaps)
