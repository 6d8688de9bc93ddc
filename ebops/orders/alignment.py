"""Shifts and reversals: damage that moves many labels by one rule, and so shows even where single rows can't tell."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft
from scipy.special import chdtri

from ebops.matching.posterior import misfit_probability
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Floats, Ints, robust_scale
from ebops.numerics.threads import kernel
from ebops.relations.linear.likelihood import GaussianLikelihood
from ebops.relations.linear.standing import fit_density, fit_standing_pairs, sample_pairs

FEWEST_ROWS = 20
_SHORTEST_STRETCH = 5
_MOST_DIRECTIONS = 4
_RULES_TRIED = 3


@dataclass(frozen=True)
class Rule:
    """Row i's label stands on row `sign` × i + `offset`."""

    sign: int
    offset: int

    def partners(self, count: int) -> Ints:
        """−1 where that is outside the batch."""
        place = self.sign * np.arange(count) + self.offset
        return np.where((place >= 0) & (place < count), place, -1)


IN_PLACE = Rule(1, 0)


@dataclass(frozen=True)
class Stretch:
    rule: Rule
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Alignment:
    stretches: list[Stretch]  # those whose labels are out of place, the longest first
    partner: Ints  # the row that holds each row's label, −1 outside those stretches
    probability: Floats
    shows_normal: bool  # whether some stretch is clearly in place


def find_alignment(ordered: Sides, known: Floats | None, rng: np.random.Generator) -> Alignment | None:
    """Look for stretches of one table, given in order, whose labels follow a rule other than staying in place."""
    count = len(ordered.features)
    if len(ordered.standing) < FEWEST_ROWS:
        return None
    prior = fit_density(ordered.labels, rng)
    x, y = _innovations(ordered.features), _innovations(ordered.labels)
    fit = fit_standing_pairs(sample_pairs(ordered, rng), prior, known)
    rules = _promising_rules(x, y)
    if rules and rules[0] != IN_PLACE and len((moved := follow(ordered, rules[0])).standing) >= FEWEST_ROWS:
        fit = max(fit, fit_standing_pairs(sample_pairs(moved, rng), prior, known), key=lambda state: state.evidence)
    if not fit.is_related:
        return None
    likelihood = GaussianLikelihood(fit.fit.channel, prior, None, ordered)
    in_place = _log_ratios(likelihood, IN_PLACE)
    # A short stretch is lost in the whole batch's correlation, but stands out among the rows that don't fit.
    doubt = misfit_probability(in_place)[:, None]
    rules = list(dict.fromkeys([IN_PLACE, *rules, *_promising_rules(x * doubt, y * doubt)]))
    if len(rules) == 1:
        return None
    ratios = np.array([in_place, *(_log_ratios(likelihood, rule) for rule in rules[1:])])
    evidence = np.logaddexp(np.log(0.98) + np.minimum(ratios, 30), np.log(0.02))
    best = follow(ordered, rules[evidence.sum(axis=1).argmax()])
    residuals = best.features - fit.fit.channel.predict(best.labels[best.own])
    redundancy = _redundancy(np.where(best.own[:, None] >= 0, residuals, np.nan))
    posterior = _smooth(np.exp((evidence - evidence.max(axis=0)).T / redundancy), 0.01 / count)
    state = posterior.argmax(axis=1)
    edges = np.concatenate([[0], np.flatnonzero(np.diff(state)) + 1, [count]])
    stretches, partner, probability, shows_normal = [], np.full(count, -1), np.zeros(count), False
    for start, stop in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        index, rows = state[start], slice(start, stop)
        rival = 0 if index else 1 + evidence[1:].sum(axis=1).argmax()
        fits = (ratios[index, rows] > 0).mean() > 0.5
        if not fits or not _is_clear(evidence[index, rows] - evidence[rival, rows], redundancy, count):
            continue
        shows_normal |= index == 0
        if index:
            stretches.append(Stretch(rules[index], start, stop))
            partner[rows] = rules[index].partners(count)[rows]
            probability[rows] = posterior[rows, index] * _soundness(ratios[index, rows])
    stretches.sort(key=lambda stretch: stretch.start - stretch.stop)
    return Alignment(stretches, partner, probability, bool(shows_normal)) if stretches else None


def follow(ordered: Sides, rule: Rule) -> Sides:
    """The table with each row holding the label that `rule` gives it."""
    partner = rule.partners(len(ordered.features))
    own = np.where((partner >= 0) & ordered.usable_labels[partner], partner, -1)
    return replace(ordered, own=own)


def _log_ratios(likelihood: GaussianLikelihood, rule: Rule) -> Floats:
    moved = follow(likelihood.sides, rule)
    ratios = np.zeros(len(moved.own))
    ratios[moved.standing] = likelihood.log_ratio(moved.standing, moved.own[moved.standing])
    return ratios


def _soundness(log_ratio: Floats) -> Floats:
    """Each pair's chance of following its stretch's rule. Exceptions count only where the stretch has some."""
    doubt, ratio = misfit_probability(log_ratio), np.exp(np.clip(log_ratio, -300, 300))
    if np.log(1 - doubt.mean() + doubt.mean() / ratio).sum() > 3:
        return 1 - doubt
    return ratio / (ratio + 0.1 / len(ratio))


def _is_clear(advantage: Floats, redundancy: float, count: int) -> bool:
    """Whether the rows favour a rule both strongly and steadily, so that a few wild ones can't decide."""
    advantage = np.clip(advantage, -4, 4)
    independent = len(advantage) / redundancy
    strong = advantage.mean() * independent > np.log(count) + 8
    return (
        len(advantage) >= _SHORTEST_STRETCH and strong and advantage.mean() * np.sqrt(independent) > 4 * advantage.std()
    )


def _standardised(values: Floats) -> Floats:
    sample = values[:: max(1, len(values) // 20_000)]
    centre = np.ma.median(np.ma.masked_invalid(sample), axis=0).filled(0)
    return np.clip(np.nan_to_num((values - centre) / robust_scale(sample)), -4, 4)


def _persistence(values: Floats) -> Floats:
    return (values[1:] * values[:-1]).sum(axis=0) / (np.square(values).sum(axis=0) + 1e-12)


def _redundancy(residuals: Floats) -> float:
    """How many neighbouring rows it takes to say as much as one independent row."""
    persistence = np.clip(_persistence(_standardised(residuals)).mean(), 0, 0.9)
    return float((1 + persistence) / (1 - persistence))


def _innovations(values: Floats) -> Floats:
    """What each row adds to the one before, in a few uncorrelated directions. Trends would correlate at every lag."""
    values = _standardised(values)
    values -= values.mean(axis=0)
    fresh = values - _persistence(values) * np.roll(values, 1, axis=0)
    sizes, directions = np.linalg.eigh(fresh.T @ fresh / len(fresh))
    kept = np.flatnonzero(sizes > 1e-9)[-(_MOST_DIRECTIONS if len(values) < 200_000 else 2) :]
    return np.clip(fresh @ directions[:, kept] / np.sqrt(sizes[kept]), -4, 4)


def _promising_rules(x: Floats, y: Floats) -> list[Rule]:
    """The rules under which the two series correlate more than chance allows, the strongest first."""
    count = len(x)
    if not x.size or not y.size:
        return []
    size = fft.next_fast_len(2 * count, real=True)
    x_waves, y_waves = (fft.rfft(values.T.astype(np.float32), size) for values in (x, y))
    energies = [fft.rfft(np.square(values).sum(axis=1), size) for values in (x, y)]
    freedom, found = x.shape[1] * y.shape[1], []
    for sign, turn in ((1, np.conj), (-1, np.asarray)):
        power = sum(np.square(fft.irfft(turn(wave) * y_waves, size, workers=-1)).sum(axis=0) for wave in x_waves)
        chance = fft.irfft(turn(energies[0]) * energies[1], size)
        surprise = freedom * power / (chance + 1e-3 * chance.max() + 1e-30)
        for place in np.argpartition(-surprise, _RULES_TRIED)[: _RULES_TRIED + 1].tolist():
            offset = place - size if sign == 1 and place >= count else place
            if surprise[place] > chdtri(freedom, 0.05 if sign == 1 and abs(offset) <= 3 else 0.1 / count):
                found.append((surprise[place], Rule(sign, offset)))
    return [rule for _, rule in sorted(found, key=lambda pair: -pair[0])[: _RULES_TRIED + 1]]


@kernel
def _smooth(likelihood: Floats, switch: float) -> Floats:
    """Each row's probability of each rule, in a hidden Markov model where the rule seldom changes."""
    count, states = likelihood.shape
    posterior, belief = np.empty((count, states)), np.ones(states)
    for row in range(count):
        belief = (belief + switch) * likelihood[row]
        belief /= belief.sum()
        posterior[row] = belief
    belief = np.ones(states)
    for row in range(count - 1, -1, -1):
        posterior[row] *= belief + switch
        posterior[row] /= posterior[row].sum()
        belief = (belief + switch) * likelihood[row]
        belief /= belief.sum()
    return posterior
