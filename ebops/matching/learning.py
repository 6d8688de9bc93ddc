"""Learn a group's relation from the best source that it has: standing pairs, a reference, or the links themselves."""

import msgspec
import numpy as np

from ebops.bayes.noise import Channel
from ebops.matching.channel_fit import ChannelFit
from ebops.matching.relation import Relation, Sides, Source
from ebops.matching.standing import FEWEST_PAIRS, StandingFit, fit_standing_pairs, regress
from ebops.matching.unpaired import fit_without_pairs
from ebops.numerics.arrays import Floats, robust_scale, rounding_step, sample_rows
from ebops.numerics.gaussians import completed
from ebops.numerics.mixtures import Mixture, fit_mixture

_MOST_PAIRS = 4000
_ENOUGH_PAIRS_PER_COLUMN = 25


def learn_relation(
    sides: Sides,
    reference: Sides,
    known: Floats | None,
    overlap: float | None,
    rng: np.random.Generator,
    *,
    search: bool,
) -> Relation | None:
    """The relation, or None if nothing identifies the noise. With `search`, pairs may be sought where none stand."""
    sides = sides.select(np.flatnonzero(sides.usable_rows), np.flatnonzero(sides.usable_labels))
    assumed = _assumed_channel(sides, known)
    if not len(sides.features) or not (len(sides.labels) or len(reference.standing)):
        return assumed and Relation(assumed, "given")
    prior = _density(sides.labels if len(sides.labels) >= 50 else np.vstack([sides.labels, reference.labels]), rng)
    density = _density(sides.features, rng) if (sides.own < 0).any() else None

    def relation(channel: Channel, source: Source) -> Relation:
        return Relation(channel, source, prior, density)

    trusted = _from_pairs(reference, _density(reference.labels, rng), known, None, rng) if len(reference.standing) else None
    start = trusted.fit if trusted and trusted.is_related else None
    standing = _from_pairs(sides, prior, known, start, rng)
    enough = _ENOUGH_PAIRS_PER_COLUMN * sum(values.shape[1] for values in (sides.features, sides.labels))
    if standing and standing.is_related and standing.sound.sum() >= min(enough, 0.5 * len(standing.sound)):
        if start is None or standing.sound.sum() >= min(enough, len(reference.standing)):
            return relation(standing.fit.channel, "standing pairs")
    if start is not None:
        return relation(start.channel, "reference")
    weak = standing.fit if standing and standing.is_related else None
    if search and (linked := fit_without_pairs(sides.unpaired(), _with_density(relation, sides, rng), known, overlap, weak, rng)):
        return msgspec.structs.replace(linked, feature_density=density)
    if weak:
        return relation(weak.channel, "standing pairs")
    if assumed:
        return relation(assumed, "given")
    for pairs in (sides, reference):
        if len(pairs.standing) >= FEWEST_PAIRS:
            return relation(regress(_sample_pairs(pairs, rng), known).channel, "nothing")
    return None


def _with_density(relation, sides, rng):  # type: ignore[no-untyped-def]
    base = relation(None, "nothing")
    return msgspec.structs.replace(base, feature_density=base.feature_density or _density(sides.features, rng))


def _assumed_channel(sides: Sides, known: Floats | None) -> Channel | None:
    """H = I and b = 0, if the columns correspond and the noise was given."""
    if sides.features.shape[1] != sides.labels.shape[1] or (known is None and sides.variances is None):
        return None
    return Channel.gaussian(np.diag((1e-6 * robust_scale(sides.features[:20_000])) ** 2) if known is None else known)


def _from_pairs(
    sides: Sides, prior: Mixture, known: Floats | None, start: ChannelFit | None, rng: np.random.Generator
) -> StandingFit | None:
    if len(sides.standing) < FEWEST_PAIRS:
        return None
    return fit_standing_pairs(_sample_pairs(sides, rng), prior, known, start)


def _sample_pairs(sides: Sides, rng: np.random.Generator) -> Sides:
    rows = sides.standing[sample_rows(len(sides.standing), _MOST_PAIRS, rng)]
    return sides.pairs(rows, sides.own[rows])


def _density(values: Floats, rng: np.random.Generator) -> Mixture:
    values = values[sample_rows(len(values), 20_000, rng)]
    values = completed(values[~np.isnan(values).all(axis=1)])
    return fit_mixture(values, rng, floor=rounding_step(values) ** 2 / (2 * np.pi), sample=3000)
