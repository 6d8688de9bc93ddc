"""Check rows that a warehouse gave, however many columns they have and whatever became of their key."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from ebops.batch.background import Background
from ebops.batch.batch import Batch
from ebops.batch.input_tables import MOST_UNNAMED_COLUMNS
from ebops.batch.run import Run
from ebops.faults.verdicts import Checked
from ebops.options import Options
from ebops.pipeline.running import perform
from ebops.storage.frames import to_frame


def checked(
    rows: pa.Table, options: Options, reference: pa.Table | None = None, background: Background | None = None
) -> Run:
    frames = to_frame(rows), None, None if reference is None else to_frame(reference)
    batch = Batch.of("check", options, *frames, unordered=("table", "reference"))
    batch = replace(batch, background=background or Background())
    return perform(Run(batch, warnings=batch.background.warnings), Checked.name)


def has_key(rows: pa.Table, columns: Sequence[str]) -> bool:
    keys = to_frame(rows.select(columns))
    return not keys.isna().any(axis=None) and not keys.duplicated().any()


def column_sets(names: Sequence[str], options: Options, time_column: str | None = None) -> list[list[str]]:
    """Neighbouring columns, in as few sets as the search takes. Those that name, order and group rows are in each."""
    if not options.names_no_columns or len(names) <= MOST_UNNAMED_COLUMNS:
        return [list(names)]
    shared = {*options.columns, time_column} & set(names)
    rest = [name for name in names if name not in shared]
    count = -(-len(rest) // max(MOST_UNNAMED_COLUMNS - len(shared), 1))
    sets = (shared.union(rest[len(rest) * one // count : len(rest) * (one + 1) // count]) for one in range(count))
    return [[name for name in names if name in chosen] for chosen in sets]
