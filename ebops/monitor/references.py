"""From the parts that were drawn to the reference that a batch is judged by."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import pyarrow as pa

from ebops.errors import InputError
from ebops.faults.verdicts import Checked
from ebops.monitor.checking import checked, column_sets
from ebops.monitor.kept_samples import KeptSamples
from ebops.monitor.parts import Part
from ebops.monitor.stacking import stacked
from ebops.monitor.vetting import vetted
from ebops.options import Options
from ebops.rulebook.volume import Volume
from ebops.wording import listed

_NAMED_PARTITIONS = 10


@dataclass(frozen=True, eq=False)
class Reference:
    parts: Sequence[Part]  # the latest first
    left_out: dict[Part, str]  # each with the reason
    doubt: str = ""

    @classmethod
    def of(cls, drawn: Sequence[Part], batch: pa.Table, options: Options) -> Self:
        """A partition that no task has checked must first pass by itself."""
        left_out = {part: fault for part in drawn if part.is_unchecked and (fault := _own_fault(part, options))}
        parts, doubt = [part for part in drawn if part not in left_out], ""
        for columns in column_sets(batch.column_names, options):
            seen = vetted(parts, batch.select(columns), options)
            parts, left_out, doubt = seen.kept, left_out | seen.left_out, doubt or seen.doubt
        return cls(parts, left_out, doubt)

    @property
    def rows(self) -> pa.Table | None:
        return stacked([part.sample.rows for part in self.parts]) if self.parts else None

    @property
    def notes(self) -> list[str]:
        labels = [part.label for part in self.parts]
        if not labels:
            used = "There is no reference, so only faults that the batch shows by itself can be found."
        elif len(labels) <= _NAMED_PARTITIONS:
            used = f"The reference is {listed(labels, _NAMED_PARTITIONS)}."
        else:
            used = f"The reference is {len(labels):,} partitions from {labels[-1]} to {labels[0]}."
        return [used, *(f"{part.label} is left out of the reference: {why}." for part, why in self.left_out.items())]

    def keep_in(self, kept: KeptSamples, spared: Collection[datetime] = ()) -> None:
        """Save the samples that were read for it, and drop those that are long out of use."""
        dated = [(part, part.start) for part in self.parts if part.start and not part.is_extra]
        for part, start in dated:
            if part.is_to_be_kept:
                kept.write(start, part.partition, part.sample)
        if dated:
            kept.prune(min(start for _, start in dated), spared)

    def warnings_on(self, rows: int) -> list[str]:
        """Of a change in the number of rows, by the warehouse's counts."""
        totals = [part.sample.total for part in self.parts]
        return Volume(rows, min(totals), max(totals)).warnings if totals else []


def _own_fault(part: Part, options: Options) -> str:
    rows = part.sample.rows
    try:
        runs = (checked(rows.select(columns), options) for columns in column_sets(rows.column_names, options))
        found = next(filter(None, (Checked.of(run).with_status("found") for run in runs)), None)
    except InputError as error:
        return str(error).removesuffix(".")
    return f"it has {listed(found)} rows" if found else ""
