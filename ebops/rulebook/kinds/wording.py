"""The words of a title or a description say what another cell should be, or come back in another text.

A row keeps the rule if its likelihood ratio is 1 or more. With h the share of rows that do, and h₀ that share once the
other column is shuffled, the tie's closeness is Cohen's κ = (h − h₀) / (1 − h₀). A batch gives its own h₀, so new words
and another mix of classes make κ vague and not low. No row is measured by associations that its text took part in.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np
from scipy import sparse

from ebops.columns.prose import Bags, shared_words
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.rulebook.associations import Associations
from ebops.rulebook.gain import BINS, EXACT, binned, edges_of, views_of
from ebops.rulebook.raking import Kept
from ebops.rulebook.rule import Marks, Rule, marked, nothing
from ebops.rulebook.table import Field, Table
from ebops.rulebook.tendency import MOST_ERROR, VAGUENESS, Tendency

WORDS = -1  # in place of a number of bins
_MOST_ROWS, _FOLDS, _DECOYS = 3000, 3, 3
_PARTNERS = 4  # for each column of prose
_WEIGHTS = np.array([0.1, 0.3, 0.7, 0.98])
_CHANCE_RULES = 0.01
_SOLVABLE = 0.7  # in closeness
_RARE = 3  # texts hold a word that names one of them


class _Scored(NamedTuple):
    """The rows that test a rule."""

    ratios: Floats  # (n, 1 + decoys): with the row's own cell, and with those of random rows
    texts: Ints

    @classmethod
    def joined(cls, parts: Iterable["_Scored"]) -> "_Scored":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def gain(self) -> float:
        """As that of a dependence."""
        return float(np.log1p(np.outer(_WEIGHTS, self.ratios[:, 0] - 1)).sum(axis=1).max())

    @property
    def chance(self) -> float:
        return float((np.count_nonzero(self.ratios[:, 1:] >= 1) + 1) / (self.ratios[:, 1:].size + 2))

    @property
    def closeness(self) -> Kept:
        """Rows with one text err alike, and count once."""
        if not (count := len(np.unique(self.texts))):
            return Kept(0.0, np.inf)
        held, chance = float((self.ratios[:, 0] >= 1).mean()), self.chance
        variance = max(held * (1 - held), chance * (1 - chance), 1 / count) * (1 + 1 / _DECOYS) / count
        return Kept((held - chance) / (1 - chance), float(np.sqrt(variance)) / (1 - chance))


class Wording(Tendency, frozen=True, eq=False, kw_only=True, tag="wording"):
    """Its second column is the prose. The first is viewed by its WORDS, its EXACT values or so many `bins`."""

    bins: int
    is_shared: bool = False  # the two have the very same words, whichever those are
    edges: Floats = msgspec.field(default_factory=nothing)  # of the bins
    known: Associations | None = None

    @classmethod
    def learn(cls, table: Table, known: Sequence[Rule]) -> Iterator[Self]:
        if not (prose := [one.name for one in table.varying if one.is_prose]):
            return
        total, table = len(table), table.take(np.arange(min(len(table), _MOST_ROWS)))
        needed = np.log(2 * len(prose) * len(table.varying) / _CHANCE_RULES)
        for name in prose:
            folds = _folds(table, name)
            tests = {rule: rule._held_out(folds) for rule in cls._nominees(table, name)}
            first, best = {rule: next(scored) for rule, scored in tests.items()}, dict[str, Self]()
            for rule in sorted((rule for rule in first if first[rule].gain > 1), key=lambda rule: -first[rule].gain):
                best.setdefault(rule.columns[0], rule)
            for rule in list(best.values())[:_PARTNERS]:
                scored = _Scored.joined([first[rule], *tests[rule]])
                closeness, error = scored.closeness
                if scored.gain > needed and closeness > error * np.sqrt(2 * needed):
                    yield rule._fitted(table).but(
                        rows=len(scored.texts) * total // len(table),
                        exceptions=int((scored.ratios[:, 0] < 1).sum()) * total // len(table),
                        strength=scored.gain / len(table) / 2,  # as for a dependence
                        chances=((1 - scored.chance) * len(scored.texts) / len(table),) * 2,
                        closeness=closeness,
                    )

    @classmethod
    def _nominees(cls, table: Table, name: str) -> Iterator[Self]:
        """Of two texts, the shorter is to say what the longer holds."""

        def length(one: Field) -> tuple[float, str]:
            return one.words.sizes.sum() / one.filled.sum(), one.name

        for other in (one for one in table.varying if one.name != name and table[name].filled.any()):
            columns = other.name, name
            if not other.is_prose:
                views = (view.bins for view in views_of(other) if view.bins in (EXACT, BINS[0]))
                yield from (cls(columns=columns, bins=bins) for bins in views)
            elif length(table[name]) < length(other):
                yield from (cls(columns=columns, bins=WORDS, is_shared=is_shared) for is_shared in (True, False))

    @property
    def text(self) -> str:
        other, prose = self.columns
        if self.is_shared:
            return f"{prose} shares words with {other}"
        return f"{prose} has words that {'go with those of' if self.bins == WORDS else 'tell'} {other}"

    @property
    def solvable(self) -> tuple[str, ...]:
        return self.columns[:1] * (self.closeness >= _SOLVABLE and (self.is_shared or self.bins == EXACT))

    def follows_from(self, others: Sequence[Rule]) -> bool:
        """A chain through other columns says less than a close tie does."""
        if self.solvable:
            return any(rule.is_tie and set(rule.columns) == set(self.columns) for rule in others)
        return super().follows_from(others)

    def marks(self, table: Table) -> Marks:
        texts, cells = self._bags(table)
        ratios = self._ratios(texts, cells, np.arange(len(table))[:, None])[:, 0]
        return marked(ratios >= 1, self._are_readable(cells) & ~np.isnan(ratios))

    def implied(self, table: Table, column: str) -> Floats:
        """The class that the words call for, or the one text in the whole column that shares most of the rare ones."""
        if self.known is None or column not in self.solvable:
            return super().implied(table, column)
        texts = table[self.columns[1]].words
        if not self.is_shared:
            return self.known.favourites(texts)
        others, keys = table[column].every_text
        rare = others.keys[others.counts <= _RARE]
        shared = texts.by(rare) @ sparse.diags_array(1 / others.counts[others.counts <= _RARE]) @ others.by(rare).T
        is_clear = 2 * shared.max(axis=1).toarray().ravel() > shared.sum(axis=1)
        return np.where(is_clear, keys[shared.argmax(axis=1).ravel()], np.nan)

    def as_standard(self, table: Table, parts: Sequence[Ints]) -> Self:
        """A tie that is much weaker in some part may be as much weaker again in a batch."""
        found = []
        for part in parts:
            others = table.take(np.setdiff1d(np.arange(len(table)), part)[:_MOST_ROWS])
            found.append(self._fitted(others)._scored(table.take(np.sort(part)[:_MOST_ROWS])).closeness)
        shares = [share for share, error in found if error < MOST_ERROR * self.closeness]
        least = max(min(shares), 0.0) if 2 * len(shares) >= len(parts) else 0.0
        return self.but(least_closeness=least, worst=min(least / self.closeness, 1.0) ** 2)

    def remains(self, table: Table) -> Sequence[Kept]:
        if (expected := self.worst * self.closeness) <= 0:
            return []
        table = table.take(np.arange(min(len(table), _MOST_ROWS)))
        views = self._scored(table), _Scored.joined(self._held_out(_folds(table, self.columns[1])))
        return [Kept(*(part / expected for part in view.closeness)) for view in views]

    def loss_on(self, table: Table, rows: Ints) -> tuple[float, float]:
        if (expected := self.worst * self.closeness) <= 0:
            return 0.0, np.inf
        share, error = self._scored(table.take(rows[:_MOST_ROWS])).closeness
        return float(np.clip(1 - share / expected, 0, 1)), float(np.hypot(error / expected, VAGUENESS))

    def _held_out(self, folds: Sequence[tuple[Table, Table]]) -> Iterator[_Scored]:
        return (self._fitted(taught)._scored(tested) for taught, tested in folds)

    def _fitted(self, table: Table) -> Self:
        rule = self.but(edges=edges_of(table[self.columns[0]], self.bins)) if self.bins > 0 else self
        texts, cells = rule._bags(table)
        rows = np.flatnonzero((texts.sizes > 0) & (cells.sizes > 0))
        taught = np.full(len(rows), -1) if self.is_shared else rows  # shared words need the shares, and no pairs
        return rule.but(known=Associations.fit(texts.take(taught), cells.take(rows)))

    def _scored(self, table: Table) -> _Scored:
        texts, cells = self._bags(table)
        rows, rng = np.flatnonzero(self._are_readable(cells) & (texts.sizes > 0)), np.random.default_rng(0)
        partners = np.column_stack([rows, *(rng.permutation(rows) for _ in range(_DECOYS))])
        ratios = self._ratios(texts.take(rows), cells, partners)
        is_tested = ~np.isnan(ratios[:, 0])
        return _Scored(ratios[is_tested], table[self.columns[1]].codes[rows[is_tested]])

    def _ratios(self, texts: Bags, cells: Bags, partners: Ints) -> Floats:
        assert self.known
        if not self.is_shared:
            return self.known.ratios(texts, cells, partners)
        ratios = shared_words(texts, cells, self.known.shares_of(cells), np.arange(len(texts)), partners)
        return np.where(texts.sizes[:, None] > 0, ratios, np.nan)

    def _are_readable(self, cells: Bags) -> Bools:
        """A new class says nothing."""
        assert self.known
        return (np.diff(cells.by(self.known.items).indptr) if self.bins == EXACT else cells.sizes) > 0

    def _bags(self, table: Table) -> tuple[Bags, Bags]:
        other, prose = (table[name] for name in self.columns)
        if self.bins == WORDS:
            return prose.words, other.words
        bins = np.where(np.isnan(other.numbers), np.nan, binned(other.numbers, self.edges)) if self.bins else other.keys
        return prose.words, Bags.of_classes(bins)


def _folds(table: Table, prose: str) -> list[tuple[Table, Table]]:
    """The rows that teach, and those that test. Equal texts stay together."""
    is_tested = np.nan_to_num(table[prose].keys) % _FOLDS == np.arange(_FOLDS)[:, None]
    return [(table.take(np.flatnonzero(~rows)), table.take(np.flatnonzero(rows))) for rows in is_tested]
