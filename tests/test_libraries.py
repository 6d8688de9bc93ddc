"""Polars, Arrow and DuckDB tables give what a pandas frame gives, in kind."""

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import ebops
from tests.support.tables import faulty_batch

_, GIVEN, OPTIONS = faulty_batch(150)
FRAME = pl.from_pandas(GIVEN).with_columns(
    note=pl.lit("text"),
    grade=pl.Series(["b", "a"] * 75, dtype=pl.Enum(["b", "a", "c"])),
    kind=pl.Series(["x", None] * 75, dtype=pl.Categorical),
    big=pl.Series([2**62 + 1, None] * 75),
    tags=pl.Series([["a"], []] * 75),
    place=pl.Series([{"town": "Lyon"}, None] * 75),
)
OPTIONS = OPTIONS | {"context_columns": []}


@pytest.fixture(scope="module")
def expected():
    return ebops.repair(GIVEN, **OPTIONS)


@pytest.mark.parametrize(
    ("table", "kind"),
    [(FRAME, pl.DataFrame), (pa.table(FRAME), pa.Table), (duckdb.from_arrow(FRAME.to_arrow()), pa.Table)],
    ids=["polars", "arrow", "duckdb"],
)
def test_a_repair_is_the_same_and_other_columns_are_untouched(table, kind, expected):
    result = ebops.repair(table, **OPTIONS)
    assert [type(part) for part in (result.table, result.changes, result.leftover)] == [kind] * 3
    written = pa.table(result.table)
    assert written["v0"].to_pylist() == pytest.approx(expected.table["v0"].tolist())
    assert len(result.changes) == len(expected.changes)
    for name in ("note", "grade", "kind", "big", "tags", "place"):
        assert written[name].to_pylist() == FRAME[name].to_list()
        assert written[name].type == pa.table(table)[name].type
    assert kind is pa.Table or result.table.select(FRAME.columns).schema == FRAME.schema


def test_a_lazy_frame_is_refused_with_the_cure():
    with pytest.raises(ebops.InputError, match=r"not LazyFrame\. Call collect"):
        ebops.check(FRAME.lazy(), **OPTIONS)
