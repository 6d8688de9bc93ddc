"""What a study of a batch leaves for the stages: each group's relation, and the pairs that it rests on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ebops.batch.batch import Batch
from ebops.batch.row_moves import RowMoves, stacked
from ebops.batch.run import Stored
from ebops.faults.shuffled.study import Study
from ebops.formats.artifacts import Artifact
from ebops.numerics.arrays import Ints
from ebops.numerics.wild import far_cells
from ebops.relations.base import Relation
from ebops.relations.choice import StoredRelation

_MOST_COLUMNS_IN_A_SUMMARY = 20
_MOST_WARNINGS = 10  # of each kind


@dataclass(frozen=True, eq=False, kw_only=True)
class Related(Stored):
    name, fit_type = "covariance", dict[str, StoredRelation]

    fit: dict[str, Relation]  # by group
    pairs: pd.DataFrame  # row, label, weight: the standing pairs, once the faults of order are undone
    movable: Ints  # the rows of the groups in which a test found a shuffle
    moves: RowMoves

    @classmethod
    def of(cls, batch: Batch, study: Study) -> Self:
        relations, wild, tame = study.relations, _wild_cells(batch), np.ones(len(batch))
        for rows in wild.values():
            tame[rows] = 0
        pairs = []
        for part in study.tested:
            weight = (1 - part.shuffle.doubt) * tame[part.rows] * tame[part.labels]
            pairs.append({"row": part.rows, "label": part.labels, "weight": weight})
        movable = np.concatenate([np.empty(0, np.intp), *(part.group.rows for part in study.tested if part.found)])
        noise = {key: matrix.tolist() for key, fit in relations.items() if (matrix := fit.noise_covariance) is not None}
        is_narrow = len(batch.options.feature_columns) <= _MOST_COLUMNS_IN_A_SUMMARY
        notes = {
            "relation": batch.per_group({key: relation.__struct_config__.tag for key, relation in relations.items()}),
            "noise_covariance": batch.per_group(noise) if is_narrow else None,
            "learnt_from": batch.per_group({key: relation.source for key, relation in relations.items()}),
            "warnings": [
                *study.orders.warnings[:_MOST_WARNINGS],
                *(_wild_warning(batch, *cells) for cells in list(wild.items())[:_MOST_WARNINGS]),
            ],
        }
        moves = study.orders.moves
        return cls(fit=relations, pairs=stacked(pairs, "weight"), movable=movable, moves=moves, notes=notes)

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"pairs": self.pairs, "movable": pd.DataFrame({"row": self.movable}), **self.moves.tables}

    @classmethod
    def restored(cls, artifact: Artifact) -> Self:
        tables = artifact.tables
        movable, moves = tables["movable"]["row"].to_numpy(np.intp), RowMoves.restored(tables)
        return cls(fit=artifact.fit, pairs=tables["pairs"], movable=movable, moves=moves, notes=artifact.summary)

    def holds_for(self, batch: Batch, moving: set[str]) -> bool:
        return batch.labels is None and moving.isdisjoint([*batch.options.feature_columns, *batch.label_columns])


def _wild_cells(batch: Batch) -> dict[str, Ints]:
    """For each feature and label with wild values, their rows. The context and the groups may explain far ones."""
    named = [*batch.feature_kinds, *batch.label_kinds]
    values = np.column_stack([batch.features, batch.standing_labels, batch.context, batch.group_numbers])
    wild = far_cells(values, [*(column.kind for column in (*named, *batch.context_kinds)), "category"]).wild
    return {column.name: np.flatnonzero(cells) for column, cells in zip(named, wild.T, strict=False) if cells.any()}


def _wild_warning(batch: Batch, column: str, rows: Ints) -> str:
    cell, row = batch.table[column].iloc[rows[0]], batch.ids[rows[:1]].tolist()[0]
    return (
        f"{column} has {len(rows):,} value{'s' * (len(rows) > 1)} far from all the others, such as {cell} in row "
        f"{row!r}. A code for a missing value, or a slipped decimal point, looks like that."
    )
