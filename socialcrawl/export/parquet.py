"""Posts as Parquet, with lists as lists and times as times."""

from importlib.util import find_spec
from typing import IO

from socialcrawl.export import rows
from socialcrawl.export.selection import CatalogExporter, Selector
from socialcrawl.schema.history import POST_COUNTS
from socialcrawl.util.batches import batched

_TIMES = ("created_at", "deleted", "captured_at", "edited_at", "collected_at", "imported_at")
_ROWS = 20_000


def write_parquet(selector: Selector, out: IO[bytes]) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    types = dict.fromkeys(rows.LISTS, pa.list_(pa.string())) | dict.fromkeys(_TIMES, pa.timestamp("ms", "UTC"))
    types |= dict.fromkeys(("warc_offset", "versions", *POST_COUNTS), pa.int64())
    types |= {
        "poll_votes": pa.list_(pa.int64()),
        "sensitive": pa.bool_(),
        "longitude": pa.float64(),
        "latitude": pa.float64(),
    }
    schema = pa.schema([(name, types.get(name, pa.string())) for name in rows.header(selector)])
    with ParquetWriter(out, schema, compression="zstd") as writer:
        for batch in batched(rows.values(selector), _ROWS):
            columns = [
                pa.array([cell or None for cell in cells], pa.string()).cast(field.type)
                if field.name in _TIMES
                else pa.array(cells, field.type)
                for field, cells in zip(schema, zip(*batch, strict=True), strict=True)
            ]
            writer.write_batch(pa.record_batch(columns, schema=schema))


class Parquet(CatalogExporter):
    name = "parquet"
    binary = True
    writer = write_parquet

    def __init__(self) -> None:
        if not find_spec("pyarrow"):
            raise ValueError("parquet needs pyarrow: install the extra `parquet`")
