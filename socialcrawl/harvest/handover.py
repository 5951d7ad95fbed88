"""Hands discovered URLs to a running Heritrix, through its action directory."""

from contextlib import suppress
from pathlib import Path

from socialcrawl.schema.tables import HANDOVER, LINES
from socialcrawl.store import Store
from socialcrawl.util.files import replacing, sync_folder


def hand_over(store: Store, action: Path) -> None:
    """Heritrix runs any file that it finds there, so each is built in a subfolder and then moved in."""
    staging = action / ".socialcrawl"
    staging.mkdir(exist_ok=True)

    def stage() -> None:
        chunks = store.first(LINES, "file", HANDOVER, 1000)
        if chunks:
            with replacing(staging / f"socialcrawl-{chunks[0].key}.schedule") as out:
                out.writelines(chunk.text.encode() for chunk in chunks)
            store.delete(LINES, [chunk.key for chunk in chunks])

    while store.count(LINES, "file", HANDOVER, 1):
        store.transact(stage)
    for path in staging.glob("*.schedule"):
        # One whose lines are still in the store was staged by a commit that did not hold.
        if not store.get(LINES, path.stem.removeprefix("socialcrawl-")):
            with suppress(FileNotFoundError):
                path.rename(action / path.name)
                sync_folder(action)
