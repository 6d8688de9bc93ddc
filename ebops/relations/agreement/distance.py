"""The comparison of numbers and times that were rounded, or have changed a little."""

import numpy as np

from ebops.numerics.arrays import Floats, Ints, robust_scale
from ebops.relations.agreement.blocking import Sketch
from ebops.relations.agreement.comparisons import Comparison, Terms, discount, first_weights, probe, share_equal
from ebops.relations.agreement.fields import Field

_FIRST_TOLERANCES = 4.0 ** np.arange(-5, 0)  # in standard deviations of the column
_TOLERANCE_QUANTILES = (0.2, 0.5, 0.8, 0.95, 0.99)  # of the differences between copies
_CELL_WIDTH = 3  # of a block, in the tolerances that hold most copies; 1 / 6 of them then fall across an edge


class Distance(Comparison, frozen=True, eq=False, tag="distance"):
    """Numbers that are equal, or with |u − v − `shift`| within one of the `tolerances`, or unrelated."""

    tolerances: Floats  # rising
    shift: float = 0.0
    unit: float | None = None  # if given, numbers are compared as asinh(x / unit), which is by their ratio

    @classmethod
    def start(cls, field: Field) -> "Distance":
        spread = robust_scale(_scaled(field, None)[_either(field), None])[0]
        return cls(spread * _FIRST_TOLERANCES, weights=first_weights(len(_FIRST_TOLERANCES)))

    @classmethod
    def proposals(cls, field: Field, rows: Ints, labels: Ints, weights: Floats) -> list["Distance"]:
        """Comparisons by difference and by ratio, with and without a shift, whose tolerances suit these pairs."""
        ours, theirs = field.rows[rows], field.labels[labels]
        differ = (ours >= 0) & (theirs >= 0) & (ours != theirs)
        if not differ.any():
            return [cls.start(field)]
        sizes, found = np.abs(_scaled(field, None)[_either(field)]), []

        def quantiles(values: Floats, levels: tuple[float, ...]) -> Floats:
            return np.quantile(values, levels, weights=weights[differ], method="inverted_cdf")

        for unit in (None, float(np.quantile(sizes[sizes > 0], 0.01)) if sizes.any() else 1.0):
            values = _scaled(field, unit)
            apart = values[ours[differ]] - values[theirs[differ]]
            for shift in (0.0, float(quantiles(apart, (0.5,))[0])):
                # The margin takes in differences that are equal but for floating point.
                tolerances = (1 + 1e-6) * quantiles(np.abs(apart - shift), _TOLERANCE_QUANTILES)
                found.append(cls(tolerances, shift, unit, weights=first_weights(len(tolerances))))
        return found

    def terms(self, field: Field) -> Terms:
        values, share = _scaled(field, self.unit), share_equal(field)
        asked = np.flatnonzero(np.bincount(field.rows[field.rows >= 0], minlength=len(values)))
        place = np.zeros(len(values), np.intp)
        place[asked] = np.arange(len(asked))
        near = self._share_near(field, values, values[asked] - self.shift)

        def terms(ours: Ints, theirs: Ints) -> Floats:
            within = np.abs(values[ours] - self.shift - values[theirs]) <= self.tolerances[:, None]
            return np.vstack([(ours == theirs) / share[ours], within / near[:, place[ours]], np.ones(len(ours))])

        return terms

    def sketch(self, field: Field) -> Sketch:
        values = _scaled(field, self.unit)
        probes = np.append(values[_either(field)], 0)
        equal, later = self._gains(field, self._share_near(field, values, probes).mean(axis=1))
        held = np.cumsum(self.weights[:-1])
        level = int(np.argmax(held >= 0.9 * held[-1]))
        width = _CELL_WIDTH * (self.tolerances[level - 1] + abs(self.shift)) if level else 0

        def blocks(turn: int) -> Ints:
            """Cells of a grid that each pass moves, so that no pair always falls across an edge."""
            cells = np.floor(values / width + 0.618 * turn) if width else values
            return np.cumsum(np.diff(cells, prepend=cells[:1]) > 0)

        parts = (self.tolerances, later, equal, blocks, held[level] * (1 - 0.5 / _CELL_WIDTH if width else 1))
        return Sketch(field, values, np.zeros(len(values), np.uint64), self.shift, *parts)

    def _share_near(self, field: Field, values: Floats, centres: Floats) -> Floats:
        """F within each tolerance of each centre, (tolerances, centres)."""
        below = np.concatenate([[0], np.cumsum(field.counts)])
        probes = values[np.sort(probe(field.labels))]

        def count(at: Floats, tolerance: float) -> Ints:
            return below[values.searchsorted(at + tolerance, "right")] - below[values.searchsorted(at - tolerance)]

        counts = [np.maximum(count(centres, reach), 1) - discount(count(probes, reach)) for reach in self.tolerances]
        return np.array(counts, np.float32) / field.total


def _scaled(field: Field, unit: float | None) -> Floats:
    """The vocabulary as numbers. If a saved model meets text here, its order stands in."""
    numbers = field.vocabulary.numbers
    numbers = np.arange(len(field.vocabulary), dtype=float) if numbers is None else numbers
    return numbers if unit is None else np.arcsinh(numbers / unit)


def _either(field: Field) -> Ints:
    """Some values from both sides."""
    codes = np.concatenate([probe(field.rows), probe(field.labels)])
    return codes if len(codes) else np.arange(len(field.vocabulary))
