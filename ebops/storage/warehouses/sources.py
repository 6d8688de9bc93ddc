"""Read a batch from a table or a query."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from ebops.errors import InputError, LimitError, suggestion
from ebops.stages.batch import MOST_ROWS
from ebops.storage.frames import as_text
from ebops.storage.warehouses.partitions import Partition, where
from ebops.storage.warehouses.session import Session, Sql, sql_type_of, with_sql_types


@dataclass(frozen=True)
class Source:
    table: str | None = None
    query: str | None = None
    partition: Partition = field(default_factory=dict)

    def read(self, session: Session) -> pa.Table:
        rows, types = self._rows(session)
        count = session.read(["SELECT COUNT(*) AS n", *rows])[0][0].as_py()
        if count > MOST_ROWS:
            raise LimitError(f"The batch has {count:,} rows; the limit is {MOST_ROWS:,}. Partition it.")
        return with_sql_types(session.read(["SELECT *", *rows]), types)

    def sample(
        self, session: Session, groups: Sequence[str], ids: Sequence[str], order_by: str | None, size: int
    ) -> pa.Table:
        """About `size` rows, and 100 to 5,000 of a group: evenly spread, or the first by `order_by` if given."""
        rows, types = self._rows(session, [*groups, *ids, *filter(None, [order_by])])
        window = f"PARTITION BY {session.names(groups)} " if groups else ""
        count = len(self._group_sizes(session, groups)) if groups else 1
        each = min(5000, max(100, size // max(count, 1)))
        numbered: Sql = [
            f"SELECT {session.names(types)}, COUNT(*) OVER ({window}) AS ebops_size, "
            f"ROW_NUMBER() OVER ({window}ORDER BY {session.names([*filter(None, [order_by]), *ids])}) AS ebops_place",
            *rows,
        ]
        chosen = f"ebops_place <= {each}" if order_by else f"MOD(ebops_place * {each}, ebops_size) < {each}"
        return with_sql_types(
            session.read([f"SELECT {session.names(types)} FROM (", *numbered, f") AS numbered WHERE {chosen}"]), types
        )

    def buckets(self, session: Session, column: str, size: int) -> list[Partition]:
        """Partitions of at most `size` rows, unless one value of `column` has more, that together hold all rows."""
        values, counts = self._group_sizes(session, [column]).sort_by(column).columns
        buckets: list[list[str | None]] = []
        room = 0
        for value, count in zip(as_text(values).to_pylist(), counts.to_pylist(), strict=True):
            if count > room:
                buckets, room = [*buckets, []], size
            buckets[-1].append(value)
            room -= count
        return [{**self.partition, column: bucket} for bucket in buckets]

    def _group_sizes(self, session: Session, columns: Sequence[str]) -> pa.Table:
        """The distinct values of `columns`, and then their counts of rows."""
        names = session.names(columns)
        return session.read(
            [f"SELECT {names}, COUNT(*) AS ebops_size", *self._rows(session, columns)[0], f" GROUP BY {names}"]
        )

    def _rows(self, session: Session, needed: Sequence[str] = ()) -> tuple[Sql, dict[str, str]]:
        """The FROM and WHERE clauses, and the columns' types."""
        if self.table is not None:
            origin, types = session.name(self.table), session.column_types(self.table)
            if types is None:
                raise InputError(f"There is no table {self.table!r} in the warehouse.")
        else:
            origin = f"({(self.query or '').strip().rstrip(';')}\n) AS ebops_query"
            types = {
                field.name: sql_type_of(field) for field in session.read([f"SELECT * FROM {origin} WHERE 1 = 0"]).schema
            }
        for column in needed:
            if column not in types:
                raise InputError(f"There is no column {column!r} in the table.{suggestion(column, types)}")
        return [f" FROM {origin}", *where(session, types, self.partition)], types
