"""The labels that a run's rounds leave on no row."""

import pandas as pd

from ebops.batch.run import Run
from ebops.columns.cells import take
from ebops.faults.shuffled import links


def has_labels(run: Run) -> bool:
    return any(one.source.label_columns for one in run.rounds)


def has_matched(run: Run) -> bool:
    return any(links.Linked.name in one.edits for one in run.rounds)


def leftover(run: Run) -> pd.DataFrame:
    """Indexed by the id of the row that they came from. It has the columns of every block that moved."""
    first, *others = [links.leftover(one) for one in run.rounds if one.find(links.Linked)] or [links.leftover(run)]
    if not others:
        return first
    ids = run.source.ids[run.source.ids.isin(first.index.append([part.index for part in others]))]
    columns = {
        name: take(cells, part.index.get_indexer(ids)) for part in (first, *others) for name, cells in part.items()
    }
    return pd.DataFrame(columns).set_axis(ids)
