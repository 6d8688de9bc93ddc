"""Names for rows that have no ids, by which their owner can find them: such as "(shop=north, till=3)"."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ebops.columns.kinds import usable_columns
from ebops.columns.reader import Reader

_MOST_COLUMNS = 3
_MOST_LETTERS = 40  # of a cell
_PROBED_ROWS = 5000
_IDLE_ZEROS = r"(:\d\d)\.0+(Z|[+-]\d+)?$"


def names_by_cells(table: pd.DataFrame) -> pd.Index:
    """No two are equal: rows that share the cells in their name are counted, as in "(shop=north: 2 of 5)"."""
    if not len(table):
        return pd.Index([], dtype=str)
    columns = _telling_columns(table.iloc[:: max(1, len(table) // _PROBED_ROWS)])
    cells = [_joined(f"{', ' * bool(place)}{name}=", _texts(table[name])) for place, name in enumerate(columns)]
    names = _joined("(", *cells) if cells else _large(pa.repeat("(no values", len(table)))
    codes = names.dictionary_encode().indices.to_numpy()
    alike, ending = np.bincount(codes)[codes], _large(pa.scalar(")"))
    if alike.max() > 1:
        number = pd.Series(codes).groupby(codes, sort=False).cumcount().to_numpy() + 1
        ending = pc.if_else(alike > 1, _joined(": ", pa.array(number), " of ", pa.array(alike), ")"), ending)
    return pd.Index(_joined(names, ending).to_pandas(), dtype=str)


def _telling_columns(table: pd.DataFrame) -> list[str]:
    """A few that tell the rows apart. Whole numbers and times are tried first, since text is more often personal."""
    readers = {name: Reader(table[name]) for name in usable_columns(table)}
    names = sorted(readers, key=lambda name: {"count": 0, "time": 0, None: 1}.get(readers[name].numeric_kind, 2))
    # Fractions differ by chance, and are hard to search for.
    exact = [name for name in names if readers[name].numeric_kind != "number"]
    chosen, groups = list[str](), np.zeros(len(table), np.intp)
    for candidates in (exact, names):
        while candidates and len(chosen) < _MOST_COLUMNS - (candidates is exact and len(exact) < len(names)):
            splits = {name: pd.factorize(groups * (len(table) + 1) + readers[name].codes)[0] for name in candidates}
            best = max(splits, key=lambda name: splits[name].max())
            if chosen and splits[best].max() == groups.max():
                break
            chosen, groups = [*chosen, best], splits[best]
    return [name for name in readers if name in chosen]


def _texts(column: pd.Series) -> pa.Array:
    cells = Reader(column)
    try:
        texts = _large(pa.array(cells.distinct))
    except (pa.ArrowException, OverflowError):
        texts = _large(pa.array(cells.texts))
    if cells.is_time:
        texts = pc.replace_substring_regex(texts, _IDLE_ZEROS, r"\1\2")
    shortened = _joined(pc.utf8_slice_codeunits(texts, 0, _MOST_LETTERS), "…")
    texts = pc.if_else(pc.greater(pc.utf8_length(texts), _MOST_LETTERS), shortened, texts)
    return texts.take(pa.array(cells.codes, mask=cells.codes < 0)).fill_null("NULL")


def _joined(*parts: str | pa.Array | pa.Scalar) -> pa.Array:
    texts = (_large(pa.scalar(part) if isinstance(part, str) else part) for part in (*parts, ""))
    return pc.binary_join_element_wise(*texts)


def _large(values: pa.Array | pa.ChunkedArray | pa.Scalar) -> pa.Array:
    """As text of a type that holds more than 2 GB."""
    texts = values.cast(pa.large_string())
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
