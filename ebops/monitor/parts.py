"""Draw the parts of a reference: earlier partitions of the source."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from ebops.monitor.kept_samples import KeptSamples
from ebops.monitor.past import Past
from ebops.monitor.sampling import Sample, Sampler
from ebops.monitor.spans import Span, may_overlap
from ebops.monitor.stacking import without_empty_columns
from ebops.storage.history.references import earlier_partitions
from ebops.storage.warehouses.partition_names import short_name
from ebops.storage.warehouses.partitions import Partition, partition_key
from ebops.storage.warehouses.sql import Sql

ENOUGH_ROWS = 300  # for a reference. Smaller partitions are drawn in greater number
_MOST_PARTS = 90
_LOOKS_BACK = (7, 28, _MOST_PARTS)  # partitions, counted in as many passes, since a large table needs only the first
_FEWEST_RUNS_FOR_HABITS = 7  # whoever asks for fewer wants only the latest


@dataclass(frozen=True, eq=False)
class Part:
    label: str
    start: datetime | None
    partition: Partition
    sample: Sample
    is_trusted: bool = False
    has_passed: bool = True
    is_unchecked: bool = False  # not even by itself
    is_to_be_kept: bool = False
    habits: tuple[int, ...] = ()  # those of the batch's span that it is in
    is_extra: bool = False  # drawn only for such a habit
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
    takes_unchecked: bool = True
    _parts: list[Part] = field(default_factory=list)

    def draw(self, runs: int) -> list[Part]:
        """Those that passed, and then those that were never checked, until there are `runs`. The latest come first."""
        passed = list(earlier_partitions(self.past.passed, self.sampler.source.partition))
        for partition in passed:
            if not self._has_enough(runs):
                self._add(partition, has_passed=True)
        if self.span is None:
            return self._parts
        for span in self._filled_spans(self.span) if self.takes_unchecked and not self._has_enough(runs) else ():
            self._add(span.partition, has_passed=False)
            if self._has_enough(runs):
                break
        latest = list(self._parts)
        for habit in self.span.habits() if runs >= _FEWEST_RUNS_FOR_HABITS else ():
            self._add_habit(habit, {short_name(partition): partition for partition in passed})
        parts = [part if part in latest else replace(part, is_extra=True) for part in self._parts]
        return sorted(parts, key=lambda part: part.start.timestamp() if part.start else 0, reverse=True)

    def _add_habit(self, spans: Sequence[Span], passed: Mapping[str, Partition]) -> None:
        """A Saturday may be like no day but other Saturdays. It takes one that passed, or else two that agree."""
        known = [span for span in spans if span.label in passed][:1]
        for span in filter(self._is_open, known or (spans[:2] if self.takes_unchecked else ())):
            self._add(passed.get(span.label, span.partition), has_passed=bool(known))

    @cached_property
    def _habit_labels(self) -> list[list[str]]:
        return [[one.label for one in spans] for spans in self.span.habits()] if self.span else []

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
            label = short_name(partition)
            part = Part(
                label,
                span.begins if span else None,
                partition,
                sample,
                is_trusted=partition_key(partition) in self.past.trusted,
                has_passed=has_passed,
                is_unchecked=not has_passed and kept is None,
                is_to_be_kept=span is not None and kept is None and not others,
                habits=tuple(place for place, labels in enumerate(self._habit_labels) if label in labels),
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
