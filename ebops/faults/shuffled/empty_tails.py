"""Why a lineup that shows no fault of order still can't pass: a column's empty tail that nothing accounts for."""

from collections.abc import Sequence

import numpy as np

from ebops.discovery.blocks import Columns
from ebops.discovery.empty_ends import unexplained_tails
from ebops.faults.shuffled.lineups import Lineup, natures_of
from ebops.numerics.arrays import Ints
from ebops.orders.series import spread_rows
from ebops.wording import listed

_DRIFTING = 0.5  # the correlation of neighbouring labels


def doubt_of_tails(names: Sequence[str], tails: Ints) -> str:
    """Empty if there is none."""
    if not tails.any():
        return ""
    longest = [name for name, length in zip(names, tails, strict=True) if length == tails.max()]
    ends, goes, it = ("ends", "goes", "it") if len(longest) == 1 else ("end", "go", "they")
    return (
        f"{listed(longest)} {ends} in {tails.max():,} empty rows and {goes} with no other column from row to row, so "
        f"nothing shows whether {it} lost rows before a join. A reference can show that this is normal."
    )


def doubt_of_labels(lineup: Lineup) -> str:
    """Labels that drift still resemble their rows after a shift, so the test for a shuffle would pass them."""
    batch, labels = lineup.batch, lineup.label_series[0]
    if batch.is_join or lineup.segments[-1].surplus >= 0 or lineup.trusted or not labels.width:
        return ""
    rows = spread_rows(len(labels))
    now, before = labels.take(rows), labels.take(rows - 1)
    if not ((now * before).sum(axis=0) > _DRIFTING * np.square(now).sum(axis=0)).any():
        return ""
    natures = [*natures_of(batch.feature_kinds), *natures_of(batch.label_kinds)]
    columns = Columns(np.hstack([lineup.feature_values, lineup.label_values]), natures, np.ones(len(natures), bool))
    return doubt_of_tails(batch.label_columns, unexplained_tails(columns)[len(batch.feature_kinds) :])
