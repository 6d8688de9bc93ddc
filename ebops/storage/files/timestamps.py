"""Parquet's timestamps, at any depth of lists and structs, in a unit that holds them whole and that Spark can read."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from ebops.errors import InputError


def int96_whole(micros: pa.ChunkedArray, nanos: pa.ChunkedArray, what: str) -> pa.ChunkedArray:
    """Of two readings of an INT96 column, the one that lost nothing. Nanoseconds overflow outside 1677 to 2262."""
    pairs = [
        (coarse, fine)
        for chunks in zip(micros.chunks, nanos.chunks, strict=True)
        for (unit, coarse), (_, fine) in zip(*map(_ticks, chunks), strict=True)
        if unit == "us" and not np.array_equal(coarse, fine)
    ]
    # An overflow wraps around here as it did in the reader.
    if all(np.array_equal(coarse * 1000, fine) for coarse, fine in pairs):
        return micros
    if all(((coarse == fine // 1000) | _was_negative(coarse, fine)).all() for coarse, fine in pairs):
        return nanos
    raise InputError(
        f"{what} holds both nanoseconds and times outside the years 1677 to 2262, and no type keeps both. "
        "Export it in microseconds, or as text."
    )


def timestamps_in(kind: pa.DataType) -> list[pa.DataType]:
    if pa.types.is_timestamp(kind):
        return [kind]
    return [found for place in range(kind.num_fields) for found in timestamps_in(kind.field(place).type)]


def with_timestamps(kind: pa.DataType, new: Iterator[pa.DataType]) -> pa.DataType:
    """The type with the `new` ones in the places of `timestamps_in(kind)`."""
    if not timestamps_in(kind):
        return kind
    if pa.types.is_timestamp(kind):
        return next(new)
    fields = [field.with_type(with_timestamps(field.type, new)) for field in map(kind.field, range(kind.num_fields))]
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        return pa.map_(*fields[0].type)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(fields[0], kind.list_size)
    return pa.list_(fields[0]) if pa.types.is_list(kind) else pa.large_list(fields[0])


def zoned_like(column: pa.ChunkedArray, like: pa.DataType) -> pa.ChunkedArray:
    """The same ticks, with the time zones of `like`."""
    zones = (kind.tz for kind in timestamps_in(like))
    return _retyped(column, lambda kind: pa.timestamp(kind.unit, next(zones, None) or kind.tz))


def without_idle_nanoseconds(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """In microseconds, which are the finest that Spark reads, unless that would lose a digit."""
    with suppress(pa.ArrowInvalid):
        return _retyped(column, lambda kind: pa.timestamp("us", kind.tz) if kind.unit == "ns" else kind)
    return column


def _was_negative(micros: np.ndarray, nanos: np.ndarray) -> np.ndarray:
    """Before 1970, pyarrow 18 wrote a negative time of day. Only a reading in nanoseconds wraps around to it."""
    return (nanos < 0) & (nanos % 1000 == 0) & (micros - nanos // 1000 == 2**64 // 1000)


def _retyped(column: pa.ChunkedArray, change: Callable[[pa.DataType], pa.DataType]) -> pa.ChunkedArray:
    return column.cast(with_timestamps(column.type, map(change, timestamps_in(column.type))))


def _ticks(array: pa.Array) -> Iterator[tuple[str, np.ndarray]]:
    """The unit and the values of each timestamp in the array's type."""
    if pa.types.is_timestamp(array.type):
        yield array.type.unit, array.cast(pa.int64()).fill_null(0).to_numpy()
    elif pa.types.is_struct(array.type):
        for field in array.flatten():
            yield from _ticks(field)
    elif array.type.num_fields:
        yield from _ticks(array.values)
