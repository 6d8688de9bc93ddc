"""Each row beside its best repair, and the tallies of dissent from which floors are fitted."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from ebops.numerics.arrays import Bools, Floats, Ints, sample_rows
from ebops.numerics.mixtures import normalise
from ebops.numerics.threads import map_blocks
from ebops.swaps.floor import LEVELS, level_of
from ebops.swaps.margins import IMPOSSIBLE, changed_by, is_possible
from ebops.swaps.permutations import damage_of, is_slide, moved_by
from ebops.swaps.rivals import against_excluded, identified_shares
from ebops.swaps.rows import Rows
from ebops.swaps.rules import Orderings, count_broken
from ebops.swaps.score import Score
from ebops.swaps.testimony import Testimony, stacking_weight

_SAMPLE_CELLS = 300_000  # rows × repairs
_BLOCK_CELLS = 400_000
_FEWEST_SAMPLED, _MOST_SAMPLED = 1000, 30_000
_HOPELESS = -15.0  # a margin that no share of damage outweighs
_CLEAR_MARGIN = 1.0  # in nats
_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows, each with another arrangement of its values.

    A `fault` is twice the repair's index, plus 1 if a vacant cell moves. Such rows have fewer values to go by, and
    are often damaged on their own, so they get a floor of their own.
    """

    row: Ints
    fault: Ints
    margin: Floats  # for the repair of a candidate; against the damage of a control
    # Of a candidate: its repair's probability if the row needs one. Of a control: the rows that it stands for.
    weight: Floats

    @classmethod
    def joined(cls, parts: "list[Pairs]") -> "Pairs":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, where: Bools | Ints) -> "Pairs":
        return Pairs(self.row[where], self.fault[where], self.margin[where], self.weight[where])


def compare(
    score: Score,
    rows: Rows,
    positions: Ints,
    sources: Ints,
    declared: Orderings,
    repeats: Bools,
    rng: np.random.Generator,
    testimony: Testimony | None = None,
) -> tuple[Pairs, Pairs]:
    """For the rows at `positions`: each with its best repair, and a sample with each damage that it could suffer.

    A scrambled row's margin for its repair is that of a sound row against the damage. So the controls show how the
    candidates' margins would be spread if they were all scrambled.
    """
    size = int(np.clip(_SAMPLE_CELLS // len(sources), _FEWEST_SAMPLED, _MOST_SAMPLED))
    sample = positions[sample_rows(len(positions), size, rng)]
    sampled = rows[sample]
    margins = _margins(score, sampled, sources, declared)
    # Rules that were learnt from a batch which is the wrong way round would only vouch for that.
    if testimony and (not testimony.witnesses or np.median(margins.max(axis=0)) > _CLEAR_MARGIN):
        testimony = None
    permutes = ~is_slide(sources)
    ratios = testimony(sample, sources[permutes]).logs if testimony else np.zeros(0)
    weight = stacking_weight(margins[permutes], ratios, sources[permutes])

    def with_rules(by_experts: Floats, members: Ints) -> Floats:
        if not testimony:
            return by_experts
        ratio, is_vetoed = testimony(members, sources)
        return np.where(is_vetoed | (by_experts == IMPOSSIBLE), IMPOSSIBLE, by_experts + weight * ratio)

    margins = with_rules(margins, sample)
    shares = identified_shares(_without_excluded(score, margins), sources)

    def candidates(block: slice) -> Pairs:
        part, members = rows[positions[block]], positions[block]
        is_scored = len(sample) == len(positions)
        own = margins[:, block] if is_scored else with_rules(_margins(score, part, sources, declared), members)
        return _best_repairs(score, part, members, own, sources, shares, repeats)

    best = Pairs.joined(map_blocks(candidates, len(positions), max(_FEWEST_SAMPLED, _BLOCK_CELLS // len(sources))))
    damage = damage_of(sources)
    against = np.zeros((len(sources), len(sample)))
    against[permutes] = -score.margins(sampled, damage[permutes])
    if testimony and weight:
        against[permutes] -= weight * testimony(sample, damage[permutes]).logs
    # A slide loses a value, so its margin can only be had by doing it. That is slow, so a row must call for it.
    for slide in np.intersect1d(np.flatnonzero(is_slide(sources)), best.fault[best.margin > 0] // 2):
        against[slide] = score.margins(sampled.arranged(damage[slide]), sources[np.array([0, slide])])[1]
    tested = changed_by(sampled.cells, damage)
    tested[score.excluded] = False
    repair, row = np.nonzero(tested)
    faults = _faults(score, sampled, sources)[repair, row]
    weights = np.full(len(row), len(positions) / len(sample))
    return best, Pairs(sample[row], faults, against[repair, row], weights)


@dataclass(frozen=True, eq=False)
class Tally:
    """The rows that dissent from the score, and those that agree with it, for one fault.

    Rows with the same values may share one cause. However many of them dissent, they count as one, and the copies
    that agree are scaled down with them.
    """

    counts: Floats  # (2, LEVELS)
    thinning: float  # the rate of dissent among all rows, over that in `counts`
    repeats: Floats  # for each candidate: how many times more of its copies dissent than a floor accounts for

    @classmethod
    def of(cls, candidates: Pairs, controls: Pairs, names: np.ndarray) -> "Tally":
        """`names` is the same for rows of the batch that have the same values."""
        dissent = candidates[candidates.margin > _TIE]
        agreement = controls[(controls.margin > _TIE) & ~np.isin(controls.row, dissent.row)]
        repeats = pd.Series(names[dissent.row]).value_counts()
        counts = np.array(
            [
                np.bincount(level_of(part.margin), weight / _looked_up(repeats, names[part.row], 1), LEVELS)
                for part, weight in ((dissent, 1.0), (agreement, agreement.weight))
            ],
            float,
        )
        if not len(repeats):
            return cls(counts, 1.0, np.ones(len(candidates.row)))
        rate, whole_rate = counts[0].sum() / counts.sum(), repeats.sum() / (repeats.sum() + agreement.weight.sum())
        agreeing = pd.Series(agreement.weight).groupby(names[agreement.row]).sum()
        copies = _looked_up(repeats, names[candidates.row], 1)
        expected = rate * (copies + _looked_up(agreeing, names[candidates.row], 0))
        return cls(counts, whole_rate / rate, np.maximum(copies / (1 + 2 * expected), 1))


def _looked_up(counts: pd.Series, names: np.ndarray, otherwise: float) -> Floats:
    return np.append(counts.to_numpy(float), otherwise)[counts.index.get_indexer(names)]


def _margins(score: Score, rows: Rows, sources: Ints, declared: Orderings) -> Floats:
    """(m, n), with no margin for a repair that changes nothing, can't apply or would spoil the row."""
    allowed = changed_by(rows.cells, sources) & is_possible(rows.cells, sources)
    allowed &= count_broken(rows, declared, sources) == 0
    allowed[0] = True
    barred = score.vacates(rows, sources)
    return np.where(allowed & ~barred, score.margins(rows, sources, barred), IMPOSSIBLE)


def _without_excluded(score: Score, margins: Floats) -> Floats:
    return np.where(np.isin(np.arange(len(margins)), score.excluded)[:, None], IMPOSSIBLE, margins)


def _best_repairs(
    score: Score, rows: Rows, positions: Ints, every: Floats, sources: Ints, shares: Floats, repeats: Bools
) -> Pairs:
    margins = _without_excluded(score, every) if score.excluded else every
    hopeful = np.flatnonzero(margins[1:].max(axis=0, initial=IMPOSSIBLE) > _HOPELESS)
    if not len(hopeful):
        return Pairs(positions[:0], positions[:0], np.empty(0), np.empty(0))
    rows, margins, each = rows[hopeful], margins[:, hopeful], np.arange(len(hopeful))
    chances = normalise(margins[1:] + np.log(shares[1:, None]))[0]
    best = 1 + chances.argmax(axis=0)
    repaired, chance = rows.arranged(sources[best]), chances[best - 1, each]
    # Where a row has equal values, several repairs give the same result. They have the same margin.
    other, row = np.nonzero((np.abs(margins[1:] - margins[best, each]) < _TIE) & (chances > 1e-4))
    other, row = other[other + 1 != best[row]], row[other + 1 != best[row]]
    same = (rows.cells[row].arranged(sources[other + 1]).hashes() == repaired.cells[row].hashes()).all(axis=1)
    chance += np.bincount(row, same * chances[other, row], len(rows))
    if score.excluded:
        chance *= against_excluded(rows.cells, every[:, hopeful], sources, shares, best, score.excluded, repeats)
    # A repair that leaves the row wild explains nothing, however much it improves it.
    margin = margins[best, each]
    doubted = np.flatnonzero(margin > _HOPELESS / 2)
    margin[doubted[score.is_wild(repaired[doubted])]] = IMPOSSIBLE
    pairs = Pairs(positions[hopeful], _faults(score, rows, sources)[best, each], margin, np.minimum(chance, 1))
    return pairs[margin > _HOPELESS]


def _faults(score: Score, rows: Rows, sources: Ints) -> Ints:
    touched = moved_by(sources) & ~is_slide(sources)[:, None]
    return 2 * np.arange(len(sources))[:, None] + (touched.astype(float) @ score.coding.vacant(rows.cells).T > 0)
