"""One status for a row that several rounds have judged."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ebops.batch.run import Run
from ebops.faults import registry
from ebops.faults.base import Repair
from ebops.numerics.arrays import Floats


def joint_statuses(rounds: Sequence[Run]) -> dict[str, pd.Series]:
    """The stages' own columns. Each row has those of the round that leaves it in most doubt, or else that moved it."""
    columns = {}
    for repair in registry.repairs():
        tables = [one.batch.table for one in rounds if one.find(repair.decisions)]
        if len(tables) > 1:
            count, stem = len(tables[0]), f"ebops_{repair.decisions.status.removesuffix('status')}"
            cells = np.argmax([_gravity(table, repair) for table in tables], axis=0) * count + np.arange(count)
            for name in (name for name in tables[0].columns if str(name).startswith(stem)):
                stacked = pd.concat([table[name] for table in tables], ignore_index=True)
                columns[name] = stacked.take(cells).reset_index(drop=True)
    return columns


def _gravity(table: pd.DataFrame, repair: Repair) -> Floats:
    """Between equal statuses, the less probable one counts."""
    status = table[f"ebops_{repair.decisions.status}"]
    ranks = {"kept": 0, repair.done: 1, **dict.fromkeys(repair.doubts, 3), repair.unsettled: 4}
    rank = np.select([status.eq(name).to_numpy(bool) for name in ranks], list(ranks.values()), 2)
    return 2 * rank - np.nan_to_num(table[repair.probability].to_numpy(float), nan=1)
