"""The columns of the history tables in each version of their format.

A version only adds columns. A table is migrated by adding those that it lacks, and its rows keep the
`format_version` that they were written in, with NULL in the newer columns. Never edit a version: add the next.
"""

import pyarrow as pa
from msgspec import Struct

HISTORY_VERSION = 3


class Provenance(Struct, frozen=True, omit_defaults=True):
    """Since version 3, as JSON in `ebops_runs`: what tells one source from another, besides its name."""

    task: str = ""  # that published
    connection: str = ""  # that the source was read through, unless the output is in it too
    tables: tuple[str, ...] = ()  # that a query reads
    parameters: str = ""  # of a query, as JSON with secrets masked
    parameters_digest: str = ""  # of their true values


def _fields(arrow: pa.DataType, *names: str) -> list[pa.Field]:
    return [pa.field(name, arrow) for name in names]


_RUNS_1 = [
    *_fields(pa.string(), "run_id", "part", "source_table", "output_table", "recorded_at", "outcome"),
    *_fields(pa.int64(), "row_count", "changed_cells"),
    *_fields(pa.float64(), "unlabeled_share", "shuffled_share", "scrambled_share"),
    *_fields(pa.string(), "summary"),
    *_fields(pa.int64(), "format_version"),
]
_CHANGES_1 = [
    *_fields(pa.string(), "row_id", "column_name", "old_value", "new_value"),
    *_fields(pa.float64(), "probability"),
    *_fields(pa.string(), "stage"),
    *_fields(pa.int64(), "change_group"),
    *_fields(pa.string(), "run_id", "part"),
    *_fields(pa.int64(), "revision", "format_version"),
]
_APPLIED_1 = [
    *_fields(pa.string(), "run_id", "part", "row_id", "column_name", "old_value", "new_value"),
    *_fields(pa.int64(), "change_group", "revision", "format_version"),
]

_RUNS_2 = [*_RUNS_1, *_fields(pa.float64(), "invalid_share"), *_fields(pa.string(), "checked_columns")]
_APPLIED_2 = [*_APPLIED_1, *_fields(pa.string(), "patched_table", "chosen_by"), *_fields(pa.int64(), "step")]
_PROPOSALS_2 = [*_fields(pa.bool_(), "accept"), *_CHANGES_1]

_RUNS_3 = [*_RUNS_2, *_fields(pa.string(), "provenance", "withheld_from")]

RUNS = pa.schema(_RUNS_3)
CHANGES = pa.schema(_CHANGES_1)
APPLIED = pa.schema(_APPLIED_2)
PROPOSALS = pa.schema(_PROPOSALS_2)
