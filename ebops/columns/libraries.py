"""Tables of Polars, Arrow and DuckDB as pandas frames, and frames back in the library that they came from."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import pandas as pd
import pyarrow as pa

from ebops.errors import InputError

# pandas computes with none of Arrow's view types.
_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def as_arrow(table: Any, name: str) -> pa.Table:
    """Any table that speaks Arrow's stream protocol. A pandas frame's named index becomes columns."""
    if isinstance(table, pd.DataFrame):
        named = any(table.index.names) and not set(table.index.names) & set(table.columns)
        return pa.Table.from_pandas(table.reset_index(drop=not named), preserve_index=False).replace_schema_metadata()
    if not hasattr(table, "__arrow_c_stream__"):
        advice = " Call collect() on it." if hasattr(table, "collect") else ""
        raise InputError(
            f"The {name} must be a pandas DataFrame, a Polars one, an Arrow table or a DuckDB relation, "
            f"not {type(table).__name__}.{advice}"
        )
    try:
        return pa.table(table)
    except pa.ArrowException as error:
        raise InputError(f"The {name} can't be read as a table: {error}.") from None


def plainly_typed(table: pa.Table, *, keep_categories: bool = False) -> pa.Table:
    """The same values, with no view types, and with categories spelled out."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            values = plain(kind.value_type)
            return pa.dictionary(pa.int32(), values, kind.ordered) if keep_categories else values
        return _without_views(kind)

    def retyped(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_dictionary(column.type):
            column = column.cast(pa.dictionary(pa.int32(), plain(column.type.value_type), column.type.ordered))
        return column.cast(plain(column.type))

    return pa.table(list(map(retyped, table.columns)), table.column_names)


def as_pandas(table: Any, name: str) -> Any:
    """Every value and type stays as it is, and every column is named by text. None stays None."""
    if table is None:
        return None
    if isinstance(table, pd.DataFrame):
        names = pd.Index(list(map(str, table.columns)), name=table.columns.name)
        return table.set_axis(names, axis=1) if _other_names(table) else table
    rows = plainly_typed(as_arrow(table, name), keep_categories=True)
    return rows.to_pandas(types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind))


@dataclass(frozen=True, eq=False)
class Library:
    """The library that a table came in. A DuckDB relation's results are Arrow tables."""

    name: str = "pandas"
    schema: Any = None
    names: Mapping[str, Hashable] = field(default_factory=dict)  # those that were no text, such as years
    levels: tuple[Hashable, ...] = ()  # the names of the levels of a MultiIndex of columns

    @classmethod
    def of(cls, table: Any, labels: Any = None) -> "Library":
        if isinstance(table, pd.DataFrame):
            levels = tuple(table.columns.names) if isinstance(table.columns, pd.MultiIndex) else ()
            return cls(names=_other_names(labels) | _other_names(table), levels=levels)
        name = "polars" if type(table).__module__.partition(".")[0] == "polars" else "arrow"
        return cls(name, table.schema if name == "polars" or isinstance(table, pa.Table) else None)

    def give(self, frame: pd.DataFrame, *, index: str | None = None) -> Any:
        """`frame` in this library. Only pandas has an index: elsewhere it is a column named `index`, or dropped."""
        if self.name == "pandas":
            return self._named_as_given(frame)
        if index and not set(frame.index.names) <= set(frame.columns):
            frame = frame.reset_index(names=[name or index for name in frame.index.names])
        rows = pa.table({str(name): _as_array(column) for name, column in frame.items()})
        if self.name == "polars":
            polars = import_module("polars")
            given = polars.from_arrow(rows)
            kept = (polars.Enum, polars.Categorical)
            return given.cast({name: kind for name, kind in self.schema.items() if name in given and kind in kept})
        for given_field in self.schema or ():
            place = rows.schema.get_field_index(given_field.name)
            if place >= 0 and (
                given_field.type != _without_views(given_field.type) or pa.types.is_dictionary(given_field.type)
            ):
                rows = rows.set_column(place, given_field.name, rows[place].cast(given_field.type))
        return rows

    def _named_as_given(self, frame: pd.DataFrame) -> pd.DataFrame:
        if not any(name in self.names for name in frame.columns):
            return frame
        if not self.levels:
            return frame.rename(columns=self.names)
        names = [self.names.get(name, (name, *[""] * (len(self.levels) - 1))) for name in frame.columns]
        return frame.set_axis(pd.MultiIndex.from_tuples(names, names=self.levels), axis=1)


def _other_names(table: Any) -> dict[str, Hashable]:
    names = table.columns if isinstance(table, pd.DataFrame) else ()
    return {str(name): name for name in names if not isinstance(name, str)}


def _without_views(kind: pa.DataType) -> pa.DataType:
    """At any depth of lists and structs."""
    fields = [kind.field(place) for place in range(kind.num_fields)]
    plain = [one.with_type(_without_views(one.type)) for one in fields]
    if plain == fields:
        return _WITHOUT_VIEWS.get(kind, kind)
    if pa.types.is_struct(kind):
        return pa.struct(plain)
    if pa.types.is_map(kind):
        return pa.map_(*plain[0].type)
    return pa.list_(plain[0], kind.list_size) if pa.types.is_fixed_size_list(kind) else pa.large_list(plain[0])


def _as_array(column: pd.Series) -> pa.Array:
    """Python objects of several types, as a change log has them, become text."""
    if column.dtype == object and len({type(cell) for cell in column.dropna()}) > 1:
        return pa.array(column.map(str, na_action="ignore"), pa.string(), from_pandas=True)
    return pa.array(column)
