"""Two columns go together, but only statistically.

A batch is judged twice: by the counts that the rule remembers, and by its own gain. The first needs values that were
seen before, and the second needs values that repeat within the batch. The tie is lost only if neither finds it.
"""

from collections.abc import Iterator, Sequence
from typing import Self

import msgspec
import numpy as np

from ebops.numerics.arrays import Floats, Ints
from ebops.rulebook.gain import EXACT, View, binned, edges_of, gains, views_of
from ebops.rulebook.raking import Kept, kept_share
from ebops.rulebook.rule import Marks, Rule, marked, nothing, positions_in, tally
from ebops.rulebook.table import Table
from ebops.rulebook.tendency import MOST_ERROR, VAGUENESS, Tendency

_VISITS, _FEWEST_ROWS, _MOST_ROWS = 20_000_000, 600, 3000  # to rows by the whole screen, and by each pair of views
_PARTNERS = 4  # for each column
_CHANCE_RULES = 0.01
_FEWEST_NATS = 20  # that a part's classes must allow, for its closeness to count


class Dependence(Tendency, frozen=True, eq=False, kw_only=True, tag="dependence"):
    """Its `closeness` is its gain, over the most that is possible."""

    bins: tuple[int, int]
    most_closeness: float = 0.0  # in any part
    part_rows: int = 0
    edges: tuple[Floats, ...] = ()  # for each column: those of its bins, or the keys of its classes
    cells: Floats = msgspec.field(default_factory=nothing)  # the pairs of classes, numbered
    counts: Floats = msgspec.field(default_factory=nothing)

    @classmethod
    def learn(cls, table: Table, known: Sequence[Rule]) -> Iterator[Self]:
        if len(table.varying) < 2:
            return
        views = [view for one in table.varying for view in views_of(one)]
        owner = np.unique([view.column for view in views], return_inverse=True)[1]
        nominees = _nominees(views, owner)
        pairs = np.argwhere(np.triu(nominees[owner][:, owner]))
        gain, ceiling = gains(views, pairs)
        needed, seen = np.log(len(views) ** 2 / _CHANCE_RULES), set[frozenset[str]]()
        for index in np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > needed)]:
            other, one = (views[place] for place in pairs[index])
            if (names := frozenset((one.column, other.column))) not in seen:
                seen.add(names)
                nats = float(gain[index] / len(table))
                yield cls(
                    columns=(one.column, other.column),
                    bins=(one.bins, other.bins),
                    rows=int((table[one.column].filled & table[other.column].filled).sum()),
                    strength=nats / 2,  # a person learns less from it than from a law that tells as much
                    chances=(float(-np.expm1(-nats)),) * 2,
                    closeness=float(gain[index] / ceiling[index]),
                )

    @property
    def text(self) -> str:
        return f"{self.columns[0]} goes with {self.columns[1]}"

    def marks(self, table: Table) -> Marks:
        """A row is an exception if, by the remembered counts, its classes go together less often than by chance."""
        if not len(self.cells):
            return marked(filled := table[self.columns[0]].filled & table[self.columns[1]].filled, filled)
        x, y = self._classes(table)
        of_x, of_y = (np.bincount(part, self.counts, self._width) for part in self._known)
        counts = np.append(self.counts, 0)[positions_in(self.cells, (x * self._width + y).astype(float))]
        return marked(counts * self.counts.sum() >= of_x[x] * of_y[y], (x >= 0) & (y >= 0))

    def remembering(self, table: Table) -> Self:
        fields = [table[name] for name in self.columns]
        edges = (
            np.unique(one.keys[one.filled]) if bins == EXACT else edges_of(one, bins)
            for one, bins in zip(fields, self.bins, strict=True)
        )
        rule = self.but(edges=tuple(edges))
        x, y = rule._classes(table)
        cells, counts = np.unique((x * rule._width + y)[(x >= 0) & (y >= 0)], return_counts=True)
        rule = rule.but(cells=cells.astype(float), counts=counts.astype(float))
        return rule.but(exceptions=tally(rule.marks(table))[1])

    def as_standard(self, table: Table, parts: Sequence[Ints]) -> Self:
        rule = self.remembering(table)
        x, y = rule._classes(table)
        cell_of = np.where((x >= 0) & (y >= 0), positions_in(rule.cells, (x * rule._width + y).astype(float)), -1)
        kept, closeness = list[Kept](), list[float]()
        for part in parts:
            own = np.bincount(cell_of[part] + 1, minlength=len(rule.cells) + 1)[1:]
            kept.append(kept_share(*rule._known, rule.counts - own, x[part], y[part]))
            gain, ceiling = self.gain_in(table.take(np.sort(part)[:_MOST_ROWS]))
            closeness += [gain / ceiling] if ceiling > _FEWEST_NATS else []
        shares = [one.share for one in kept if one.error < MOST_ERROR]
        return rule.but(
            worst=float(min(shares)) if 2 * len(shares) >= len(parts) else 0.0,
            least_closeness=min(closeness) if 2 * len(closeness) >= len(parts) else 0.0,
            most_closeness=max(closeness, default=0.0),
            part_rows=min(_MOST_ROWS, *map(len, parts)),
        )

    def remains(self, table: Table) -> Sequence[Kept]:
        views = list[Kept]()
        if self.worst > 0:
            kept = kept_share(*self._known, self.counts, *self._classes(table))
            views.append(Kept(kept.share / self.worst, kept.error / self.worst))
        gain, ceiling = self.gain_in(table)
        # A tie that is much weaker in some part may be as much weaker again in this one.
        closeness = (
            self.least_closeness * min(1, self.least_closeness / self.most_closeness) if self.most_closeness else 0
        )
        if (expected := closeness * ceiling * min(1, len(table) / self.part_rows)) > 0:
            # A log ratio whose mean is g has a variance near 2g, and a tie's gain falls at least as fast as the tie.
            views.append(Kept(np.sqrt(gain / expected), np.sqrt(2 / expected)))
        return views

    def loss_on(self, table: Table, rows: Ints) -> tuple[float, float]:
        if self.worst <= 0:
            return 0.0, np.inf
        x, y = self._classes(table)
        kept = kept_share(*self._known, self.counts, x[rows], y[rows])
        return float(np.clip(1 - kept.share / self.worst, 0, 1)), float(np.hypot(kept.error / self.worst, VAGUENESS))

    @property
    def _width(self) -> int:
        return max(map(len, self.edges)) + 1

    @property
    def _known(self) -> tuple[Ints, Ints]:
        x, y = np.divmod(self.cells.astype(np.intp), self._width)
        return x, y

    def _classes(self, table: Table) -> tuple[Ints, Ints]:
        x, y = (
            positions_in(edges, table[name].keys) if bins == EXACT else binned(table[name].numbers, edges)
            for name, bins, edges in zip(self.columns, self.bins, self.edges, strict=True)
        )
        return x, y

    def gain_in(self, table: Table) -> tuple[float, float]:
        """With bins of the rows' own ranks, and no more of them than the rows can fill."""
        fitting = max(2, len(table) // 10)
        views = [View.of(table[name], min(bins, fitting)) for name, bins in zip(self.columns, self.bins, strict=True)]
        gain, ceiling = gains(views, np.array([[0, 1]]))
        return float(gain[0]), float(ceiling[0])


def _nominees(views: Sequence[View], owner: Ints) -> np.ndarray:
    """Which pairs of columns are worth all their views: each column's best partners by the coarsest and the exact."""
    is_screened = np.array([view.bins == EXACT for view in views]) | (np.diff(owner, prepend=-1) != 0)
    pairs = np.argwhere(np.triu(np.outer(is_screened, is_screened) & (owner[:, None] != owner)))
    rows = int(np.clip(_VISITS // len(pairs), _FEWEST_ROWS, _MOST_ROWS))
    best = np.zeros((owner.max() + 1,) * 2)
    np.maximum.at(best, tuple(owner[pairs.T]), gains(views, pairs, rows)[0])
    best = np.maximum(best, best.T)
    chosen = (best > 1) & (np.argsort(np.argsort(-best, axis=1, kind="stable"), axis=1) < _PARTNERS)
    return np.asarray(chosen | chosen.T)
