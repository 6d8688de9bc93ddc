"""Draw the parts of a reference: earlier partitions of the source, or earlier states of a whole table."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import pyarrow as pa

from ebops.formats.ledger import Ledger
from ebops.monitor.kept_samples import KeptSamples
from ebops.monitor.past import Past, is_norm, is_trusted
from ebops.monitor.sampling import Sample, Sampler
from ebops.monitor.spans import Span, may_overlap
from ebops.monitor.standings import fresh_start, standings
from ebops.rulebook.copies import shared_rows
from ebops.storage.frames import as_text, to_frame
from ebops.storage.history.references import earlier_partitions
from ebops.storage.warehouses.partition_names import short_name
from ebops.storage.warehouses.partitions import Partition, partition_key
from ebops.storage.warehouses.sql import Sql

ENOUGH_ROWS = 300  # for a reference. Smaller partitions are drawn in greater number
_MOST_PARTS = 90
_LOOKS_BACK = (7, 28, _MOST_PARTS)  # partitions, counted in as many passes, since a large table needs only the first
_SAME_STATE = 0.5  # of the rows


@dataclass(frozen=True, eq=False)
class Part:
    label: str
    start: datetime | None
    partition: Partition
    sample: Sample
    is_trusted: bool = False
    is_unchecked: bool = False  # no task has looked at it
    is_to_be_kept: bool = False
    is_same_weekday: bool = False  # as the batch
    holds_several: bool = False  # partitions like the batch's, as a week does of days

    def without(self, columns: Collection[str]) -> "Part":
        rows = self.sample.rows
        return replace(
            self, sample=replace(self.sample, rows=rows.drop_columns(list(set(rows.column_names) & set(columns))))
        )


@dataclass(eq=False)
class Drawer:
    """No row of the batch or of a barred partition is taken, even where it overlaps a partition that passed."""

    sampler: Sampler
    span: Span | None  # of the batch
    past: Past
    kept: KeptSamples
    needed: Sequence[str] = ()  # a partition with no value in one of these columns is passed over
    _parts: list[Part] = field(default_factory=list)

    def draw(self, runs: int) -> list[Part]:
        """Those that passed, and then those that were never checked, until there are `runs`. The latest come first."""
        for partition in earlier_partitions(self.past.passed, self.sampler.source.partition):
            if not self._has_enough(runs):
                self._add(partition, has_passed=True)
        if self.span and not self._has_enough(runs):
            for span in self._filled_spans(self.span):
                self._add(span.partition, has_passed=False)
                if self._has_enough(runs):
                    break
            for span in filter(self._is_open, self.span.weeks_before(2)):
                self._add(span.partition, has_passed=False)
        if self.span:
            self._parts.sort(key=lambda part: part.start.timestamp() if part.start else 0, reverse=True)
        return self._parts

    def _has_enough(self, runs: int) -> bool:
        rows = sum(part.sample.total for part in self._parts)
        return len(self._parts) >= runs and (rows >= ENOUGH_ROWS or len(self._parts) >= _MOST_PARTS)

    def _filled_spans(self, span: Span) -> Iterator[Span]:
        for nearest, farthest in zip((0, *_LOOKS_BACK), _LOOKS_BACK, strict=False):
            if spans := list(filter(self._is_open, map(span.back, range(nearest + 1, farthest + 1)))):
                around = Span(spans[-1].start, spans[0].end, span.column, span.like).partition
                counts = self.sampler.counts([one.partition for one in spans], around)
                yield from (one for one, count in zip(spans, counts, strict=True) if count)

    def _is_open(self, span: Span) -> bool:
        taken = (may_overlap(span.partition, part.partition) for part in self._parts)
        return self._is_in_history(span) and not any(taken)

    def _is_in_history(self, span: Span | None) -> bool:
        restart = self.past.restart
        return span is None or restart is None or restart.start is None or span.begins >= restart.start

    def _add(self, partition: Partition, *, has_passed: bool) -> None:
        if not self._is_in_history(span := Span.of(partition)):
            return
        others = (self.sampler.source.partition, *self.past.barred, *(part.partition for part in self._parts))
        others = tuple(other for other in others if may_overlap(partition, other))
        kept = self.kept.read(span.begins, partition) if span and not others else None
        sample = kept or self.sampler.read(self._within(partition, others))
        filled = without_empty_columns(sample.rows).column_names
        if len(sample.rows) and set(self.needed) <= set(filled):
            weeks = self.span.weeks_before(2) if self.span and span else []
            part = Part(
                short_name(partition),
                span.begins if span else None,
                partition,
                sample,
                is_trusted=partition_key(partition) in self.past.trusted,
                is_unchecked=not has_passed and kept is None,
                is_to_be_kept=span is not None and kept is None and not others,
                is_same_weekday=any(span and one.label == span.label for one in weeks),
                holds_several=self._is_wider(partition, span),
            )
            self._parts.append(part)

    def _is_wider(self, partition: Partition, span: Span | None) -> bool:
        if span and self.span:
            return span.length >= 2 * self.span.length
        own = self.sampler.source.partition
        return any(isinstance(partition[name], dict | list) and not isinstance(own[name], dict | list) for name in own)

    def _within(self, partition: Partition, others: Sequence[Partition]) -> Sql:
        within = self.sampler.source.within
        # NOT would be NULL, and so drop the row, wherever a column of the other partition is.
        outside = ([" AND CASE WHEN ", *within(other), " THEN 0 ELSE 1 END = 1"] for other in others)
        return [*within(partition), *(piece for clause in outside for piece in clause)]


def earlier_states(ledger: Ledger, start: datetime, kept: KeptSamples, runs: int) -> list[Part]:
    """The last good state. A table that is filled anew each time has several that share few rows, and all serve.

    The rows of a state that was accepted stay in the table, so it is the norm from then on.
    """
    restart, parts = fresh_start(ledger, start), list[Part]()
    since = restart.start if restart else None
    known = [one for one in standings(ledger) if not one.cell.partition and one.cell.start < start]
    for one in reversed([one for one in known if since is None or one.cell.start >= since]):
        is_usable = is_norm(one) or one.status == "accepted" or (one.status == "untested" and not one.decision)
        if not is_usable or (sample := kept.read(one.cell.start, {})) is None:
            continue
        if len(parts) == runs or (parts and _share_most_rows(parts[-1].sample.rows, sample.rows)):
            break
        is_vouched_for = one.status == "accepted" or is_trusted(one, restart)
        parts.append(Part(one.cell.label, one.cell.start, {}, sample, is_trusted=is_vouched_for))
    return parts


def stacked(tables: Sequence[pa.Table], columns: Sequence[str] | None = None) -> pa.Table:
    """One under the other: these `columns`, or all that have values. One of types that don't mix becomes text."""
    tables = [without_empty_columns(table) for table in tables]
    for name in {name for table in tables for name in table.column_names}:
        try:
            having = [table.select([name]).schema for table in tables if name in table.column_names]
            pa.unify_schemas(having, promote_options="permissive")
        except pa.ArrowException:
            tables = [_with_text(table, name) for table in tables]
    rows = pa.concat_tables(tables, promote_options="permissive")
    empty = pa.nulls(len(rows), pa.float64())
    return (
        rows
        if columns is None
        else pa.table({name: rows[name] if name in rows.column_names else empty for name in columns})
    )


def without_empty_columns(rows: pa.Table) -> pa.Table:
    return rows.drop_columns([name for name in rows.column_names if rows[name].null_count == len(rows)])


def _with_text(rows: pa.Table, name: str) -> pa.Table:
    if name not in rows.column_names:
        return rows
    return rows.set_column(rows.column_names.index(name), name, as_text(rows[name]))


def _share_most_rows(later: pa.Table, earlier: pa.Table) -> bool:
    names = [name for name in later.column_names if name in earlier.column_names]
    return len(shared_rows(to_frame(later), to_frame(earlier), names)) >= _SAME_STATE * len(earlier)
