"""Read the rows of a batch that Great Expectations holds as SQL."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import sqlalchemy as sa

from ebops.batch.input_tables import MOST_ROWS
from ebops.columns.names import marker_of
from ebops.errors import LimitError
from ebops.options import Options

_BLOCK = 1000
_ROWS_IN_A_FETCH = 50_000


class SqlBatch:
    def __init__(self, engine: Any, source: Any) -> None:
        self._engine = engine
        self._source = source.subquery() if isinstance(source, sa.Select | sa.TextualSelect) else source
        self.header = self._fetch(sa.select(sa.text("*")).select_from(self._source).limit(0))

    def count(self, *conditions: Any) -> int:
        return int(self._fetch(sa.select(sa.func.count()).select_from(self._source).where(*conditions)).iloc[0, 0])

    def rows(self, options: Options, total: int, sample_size: int | None, names: Sequence[str] = ()) -> pd.DataFrame:
        """All of the `total` rows, or about `sample_size` in evenly spaced blocks, which keep neighbours together.

        With `names`, only those columns are read.
        """
        if min(total, sample_size or total) > MOST_ROWS:
            raise LimitError(
                f"The batch has {total:,} rows; the limit is {MOST_ROWS:,}. Split it, or give sample_size."
            )
        query = self._select(*dict.fromkeys(names or self.header.columns))
        if not sample_size or total <= sample_size:
            return self._fetch(query)
        numbered = query.add_columns(sa.func.row_number().over(order_by=_order(options) or None).label("ebops_place"))
        *columns, place = numbered.subquery().c
        stride = -(-total // sample_size) * _BLOCK
        return self._fetch(sa.select(*columns).where((place - 1) % stride < _BLOCK).order_by(place))

    def labels(self, options: Options) -> pd.DataFrame:
        return self._fetch(self._select(*options.columns, *self._markers(options)))

    def unlabeled(self, options: Options, most: int) -> tuple[pd.DataFrame, int]:
        """Some of the rows that lack a label, and their exact count. A sample would miss a few among millions."""
        empty = sa.or_(
            *(sa.column(name).is_(None) for name in options.label_columns),
            *(sa.column(name) == sa.true() for name in self._markers(options)),
        )
        first = self._select(*options.columns).where(empty).order_by(*_order(options)).limit(most)
        return self._fetch(first), self.count(empty)

    def _markers(self, options: Options) -> list[str]:
        return [name for name in map(marker_of, options.label_columns) if name in self.header]

    def _select(self, *names: str) -> sa.Select[Any]:
        return sa.select(*map(sa.column, names)).select_from(self._source)

    def _fetch(self, query: sa.Select[Any]) -> pd.DataFrame:
        with self._engine.get_connection() as connection:
            result = connection.execute(query)
            names = list(result.keys())
            # In parts, since a number takes several times the room while it is a Python object.
            parts = [
                pd.DataFrame(part, columns=names, dtype=object).infer_objects()
                for part in result.partitions(_ROWS_IN_A_FETCH)
            ]
        return pd.concat(parts or [pd.DataFrame(columns=names)], ignore_index=True).infer_objects()


def _order(options: Options) -> list[Any]:
    """Any other order than the rows' own would hide a fault of order, or make one up."""
    return [sa.column(name) for name in dict.fromkeys([options.order_by, *options.id_column]) if name]
