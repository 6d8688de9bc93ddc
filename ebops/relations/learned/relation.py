"""A model of each label column given the features, fitted out of fold, and the evidence for pairs that they give."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, cast

import msgspec
import numpy as np

from ebops.columns.kinds import Column
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats, Ints, sample_rows
from ebops.numerics.threads import map_blocks
from ebops.numerics.wild import FarCells
from ebops.relations.base import Prediction, Relation, Source, Task
from ebops.relations.learned.classification import Classification, class_shares, fit_classification
from ebops.relations.learned.copies import RECURRING, Copies, share_apart
from ebops.relations.learned.evidence import ClassEvidence, Noise, NumberEvidence, drift_of
from ebops.relations.learned.inputs import Inputs, Levels
from ebops.relations.learned.likelihood import Critic, Evidence, LearnedLikelihood, fit_critic
from ebops.relations.learned.novelty import families_apart
from ebops.relations.learned.prose import Prose, Texts, is_worth_reading
from ebops.relations.learned.reading import (
    far_in_pairs,
    input_columns,
    joined,
    label_kinds,
    row_folds,
    shown_labels,
    unlabeled_inputs,
    without_label,
)
from ebops.relations.learned.regression import Regression, fit_regression
from ebops.relations.learned.rows import Rows
from ebops.relations.learned.word_lines import lines_for_classes
from ebops.relations.scoring import Ranking

Model = Regression | Classification

FEWEST_PAIRS = 20
_ENOUGH_PAIRS = 200  # to do without the reference, which may have drifted
_MOST_PAIRS = {True: 12_000, False: 60_000}  # for linking, and for filling alone
_FITTED_SHARE = 0.25  # of a longer table, whose filling takes a while anyway
_MOST_CELLS = 2_000_000  # of the rows that are fitted
_MOST_LINKED_NUMBERS = 8  # with more numeric labels than this, their joint noise matters more than any curve
_MOST_CLASSES = {True: 30, False: 120}  # for linking, and for filling alone
_MOST_CLASSES_BY_WORDS = 3000
_MOST_LINKED_CELLS = 30_000_000  # rows × classes, whose probabilities linking holds all at once
_FEWEST_TO_JUDGE = 5  # rows of a class, for a held-out one to be judged by the others
_LEAST_REPEATED = 0.5  # of a text label's cells, for its values to be classes and not free text
_FOLDS = ((4000, 5), (20_000, 3), (np.inf, 2))  # up to so many pairs, so many folds
_FEWEST_FOLDS_FOR_WORDS = 3  # half of the rows know too few words to stand for all
_NEGLIGIBLE = 0.02  # a pair's weight
_DRIFT_GAIN = 0.9  # allowing for drift must bring the median error below this share of what it was
_EXPLAINED = 0.7  # and the features must first have brought it below this, since sorted labels also look like drift
_BLOCK_CELLS = 1_000_000


class Learned(Relation, frozen=True, eq=False, tag="learned"):
    is_cross_fitted: ClassVar[bool] = True
    inputs: Inputs  # the features, the context and, if there are so many, the labels
    models: list[Model | None]  # for each label column
    fold_count: int
    seed: int
    noises: tuple[Noise | None, ...] = ()  # for each numeric label column
    critic: Critic | None = None
    prose: tuple[Prose, ...] = ()  # the inputs whose words some model reads

    @classmethod
    def fit(cls, task: Task) -> "Learned | None":
        sides, reference = task.sides, task.reference
        if task.links and sides.is_numeric and sides.labels.shape[1] > _MOST_LINKED_NUMBERS:
            return None
        own = sides.standing_pairs(), np.ones(len(sides.standing))
        own = own if task.weights is None else (own[0], task.weights[sides.standing])
        trusted = reference.standing_pairs(), np.ones(len(reference.standing))
        if not task.links or own[1].sum() < min(_ENOUGH_PAIRS, len(trusted[1])):
            both = joined(own[0], trusted[0]), np.concatenate([own[1], trusted[1]])
            return cls._from_pairs(*both, task, "standing pairs" if own[1].sum() >= len(trusted[1]) else "reference")
        fitted = cls._from_pairs(*own, task, "standing pairs")
        if fitted and fitted.has_likelihood:
            return fitted
        return cls._from_pairs(*trusted, task, "reference") or fitted

    @classmethod
    def _from_pairs(cls, pairs: Sides, weights: Floats, task: Task, source: Source) -> "Learned | None":
        usable = np.flatnonzero(weights > _NEGLIGIBLE)
        if weights.sum() < FEWEST_PAIRS:
            return None
        seed, rng = task.options.seed, task.rng()
        most = max(_MOST_PAIRS[task.links], 0 if task.links else round(_FITTED_SHARE * len(usable)))
        most = min(most, _MOST_CELLS // pairs.features.shape[1])
        chosen = usable[sample_rows(len(usable), most, rng)]
        pairs, weights = pairs.pairs(chosen, chosen), weights[chosen]
        # Where a row lacks only some of its labels, the others are evidence too.
        shown = None if task.links else shown_labels(task.sides, pairs, rng)
        values, kinds = input_columns(pairs, shown)
        wanted = unlabeled_inputs(task.sides)
        worded = [at for at, cells in enumerate(wanted.T) if is_worth_reading(values[:, at], kinds[at], cells)]
        far, fold_count = far_in_pairs(pairs), next(count for most, count in _FOLDS if len(weights) <= most)
        fold_count = max(fold_count, _FEWEST_FOLDS_FOR_WORDS * bool(worded))
        inputs, first_label = Inputs.of(values, kinds, far.apart), far.wild.shape[1] - pairs.labels.shape[1]
        by_inputs = [part[:, :first_label].any(axis=1) for part in far]
        read, folds = inputs.read(values, kinds), row_folds(pairs, fold_count, seed)
        prose = []
        for at in worded:
            column, is_new = _prose(at, values[:, at], kinds[at], wanted[:, at], folds, task)
            read[is_new, at] = len(cast(Levels, inputs.columns[at]).levels)
            prose += [column] if column else []
        texts, models = _texts(prose, values, kinds, folds, fold_count), []
        for index, (cells, kind) in enumerate(zip(pairs.labels.T, label_kinds(pairs), strict=True)):
            rows = Rows.of(inputs, without_label(read, pairs, index), folds, texts)
            far_rows = FarCells(
                *(part[:, first_label + index] | more for part, more in zip(far, by_inputs, strict=True))
            )
            models.append(_fit_label(rows, cells, kind, weights, far_rows, task))
        if not any(models):
            return None
        used = {line.column for model in models if model for line in model.words}
        kept = tuple(column for column in prose if column.column in used)
        relation = cls(inputs, models, fold_count, seed, prose=kept, source=source)
        return relation._with_likelihood(pairs, weights, rng) if task.links else relation

    def without_misplaced(self, task: Task) -> "Learned":
        cleaned = Learned.fit(task)
        return cleaned if cleaned and cleaned.has_likelihood else self

    @property
    def has_likelihood(self) -> bool:
        return self.critic is not None and self.source != "nothing"

    @property
    def reads_words(self) -> bool:
        return bool(self.prose)

    def likelihood(self, sides: Sides, columns: Bools | None = None) -> LearnedLikelihood:
        assert self.critic is not None
        if columns is not None:
            sides = replace(sides, features=np.where(columns, sides.features, np.nan))
        folds = row_folds(sides, self.fold_count, self.seed)
        return LearnedLikelihood(
            sides, self._evidence(sides, self._outputs(sides, folds), self.noises), folds, self.critic
        )

    def predict(self, sides: Sides, level: float) -> Prediction:
        """A labelled row is predicted out of fold. Any other gets the mean of the folds."""
        count, prediction = len(sides.features), Prediction.empty(len(sides.features), len(self.models))
        own = np.vstack([sides.labels, np.full((1, len(self.models)), np.nan)])[sides.own]
        folds = row_folds(sides, self.fold_count, self.seed)

        def fill(block: slice) -> None:
            for index, model in enumerate(self.models):
                unseen = np.isnan(own[block, index])
                rows = self._rows(sides, block, np.where(unseen, -1, folds[block]), own[block], index)
                if isinstance(model, Regression):
                    for part, cells in zip(prediction, model.estimate(rows, level), strict=False):
                        part[block, index] = cells
                elif model and not model.is_text:
                    estimate = model.estimate(rows, level)
                    for part, cells in zip(prediction[1:], estimate, strict=True):
                        part[block, index] = cells

        map_blocks(fill, count, self._block_size)
        return prediction

    @property
    def _block_size(self) -> int:
        classes = [len(model.shares) for model in self.models if isinstance(model, Classification) and model.words]
        return max(1000, _BLOCK_CELLS // max([4 * len(self.inputs.columns), *classes]))

    def _rows(self, sides: Sides, block: slice, folds: Ints, labels: Floats | None = None, index: int = 0) -> Rows:
        part = sides.select(np.arange(len(sides.own))[block], np.empty(0, np.intp))
        takes_labels = len(self.inputs.columns) > part.features.shape[1] + len(part.context_kinds)
        values, kinds = input_columns(part, labels if takes_labels else None)
        texts = _texts(self.prose, values, kinds, folds, self.fold_count)
        return Rows.of(self.inputs, without_label(self.inputs.read(values, kinds), part, index), folds, texts)

    def _outputs(self, sides: Sides, folds: Ints) -> list[Floats]:
        """For each label column and row: the centre and spread of a number, or the log probabilities of classes."""

        def evaluate(block: slice) -> list[Floats]:
            rows = self._rows(sides, block, folds[block])
            return [
                np.column_stack(model.locate(rows)) if isinstance(model, Regression) else model.log_probabilities(rows)
                for model in self.models
                if model
            ]

        return [np.vstack(parts) for parts in zip(*map_blocks(evaluate, len(folds), self._block_size), strict=True)]

    def _columns(self, sides: Sides) -> list[tuple[Model, Floats]]:
        """The label columns that have a model, with their cells as it reads them. A wild number counts as empty."""
        columns: list[tuple[Model, Floats]] = []
        for model, cells, kind in zip(self.models, sides.labels.T, label_kinds(sides), strict=True):
            if isinstance(model, Regression):
                numbers = kind.as_numbers(cells)
                tame = (numbers >= model.label.low) & (numbers <= model.label.high)
                columns.append((model, np.where(tame, numbers, np.nan)))
            elif model:
                columns.append((model, model.label.read(cells, kind)))
        return columns

    def _evidence(self, sides: Sides, outputs: list[Floats], noises: tuple[Noise | None, ...]) -> list[Evidence]:
        evidence, folds = list[Evidence](), row_folds(sides, self.fold_count, self.seed)
        for (model, cells), output, noise in zip(self._columns(sides), outputs, noises, strict=True):
            if isinstance(model, Classification):
                evidence.append(ClassEvidence(output, model.shares, cells, bool(model.words)))
            elif noise:
                centre, spread = output.T
                if noise.drifts and sides.time is not None:
                    centre = centre + drift_of(np.append(cells, np.nan)[sides.own] - centre, sides.time)
                evidence.append(NumberEvidence(centre, spread, cells, noise, folds))
        return evidence

    def _with_likelihood(self, pairs: Sides, weights: Floats, rng: np.random.Generator) -> "Learned":
        folds = row_folds(pairs, self.fold_count, self.seed)
        outputs = self._outputs(pairs, folds)
        noises = tuple(
            _fit_noise(model, output, cells, weights, folds, pairs.time, rng) if isinstance(model, Regression) else None
            for (model, cells), output in zip(self._columns(pairs), outputs, strict=True)
        )
        evidence = self._evidence(pairs, outputs, noises)
        critic = fit_critic(pairs, evidence, folds, weights, self.seed)
        related = Ranking.of(LearnedLikelihood(pairs, evidence, folds, critic), rng).shows_relation
        return msgspec.structs.replace(self, noises=noises, critic=critic, source=self.source if related else "nothing")


def _prose(
    column: int, codes: Floats, kind: Column, wanted: Floats, folds: Ints, task: Task
) -> tuple[Prose | None, Bools]:
    """How a column's words are read, if they can be, and the rows whose text is to pass for a new level.

    To link, a label must follow from other texts than its row's. To fill, held-out texts must be new as often as the
    `wanted` ones are, or the stated probabilities would not hold for those.
    """
    if (task.fills or not task.links) and (families := families_apart(codes, kind, wanted)) is not None:
        apart = Copies.of_families(codes, kind, families, folds.max() + 1)
        prose = Prose.of(column, codes, kind, apart, RECURRING if task.links else 1) if apart else None
        return prose, ~np.isnan(codes)
    rng, share = task.rng(), 1 if task.links else share_apart(wanted, codes)
    copies = Copies.of(codes, kind, folds, share, rng)
    if task.links:
        return Prose.of(column, codes, kind, copies, RECURRING), np.zeros(len(codes), bool)
    return Prose.of(column, codes, kind, copies, 1), (copies.places(codes, kind) >= 0) & (
        rng.random(len(codes)) < share
    )


def _texts(
    prose: Sequence[Prose], values: Floats, kinds: tuple[Column, ...], folds: Ints, count: int
) -> dict[int, Texts]:
    return {each.column: each.read(values[:, each.column], kinds[each.column], folds, count) for each in prose}


def _fit_label(rows: Rows, cells: Floats, kind: Column, weights: Floats, far: FarCells, task: Task) -> Model | None:
    known = ~np.isnan(cells)
    if known.sum() < FEWEST_PAIRS or not np.bincount(rows.folds[known], minlength=rows.folds.max() + 1).all():
        return None
    rows, cells, weights, seed = rows[known], cells[known], weights[known], task.options.seed
    if kind.is_numeric:
        return fit_regression(rows, cells, weights, FarCells(far.wild[known], far.apart[known]), seed, sharp=task.links)
    return _fit_classes(rows, cells, kind, weights, task)


def _fit_classes(rows: Rows, cells: Floats, kind: Column, weights: Floats, task: Task) -> Classification | None:
    """Words tell far more classes apart than trees can afford to, even those of a label that passes for text."""
    sizes, is_text = np.bincount(cells.astype(np.intp)), kind.kind == "text"
    told = min(_MOST_CLASSES[task.links and not task.fills], int((sizes >= (_FEWEST_TO_JUDGE if is_text else 1)).sum()))
    label, words = Levels.of(cells, kind, told, 1), []
    if rows.texts and (not is_text or sizes[sizes > 1].sum() >= _LEAST_REPEATED * len(cells)):
        judged = min((sizes >= _FEWEST_TO_JUDGE).sum(), _MOST_LINKED_CELLS // max(len(task.sides.own), 1))
        many = Levels.of(cells, kind, min(_MOST_CLASSES_BY_WORDS, max(told, judged) if task.links else len(sizes)), 1)
        classes = many.read(cells, kind).astype(np.intp)
        if many.levels and (words := lines_for_classes(rows.texts, classes, class_shares(classes, weights), weights)):
            label, is_text = many, False
    if not label.levels or (is_text and not task.links):
        return None
    classes = label.read(cells, kind).astype(np.intp)
    model = fit_classification(rows, classes, label, words, weights, task.options.seed, told=max(told, 1))
    return msgspec.structs.replace(model, is_text=is_text)


def _fit_noise(
    model: Regression,
    located: Floats,
    cells: Floats,
    weights: Floats,
    folds: Ints,
    time: Floats | None,
    rng: np.random.Generator,
) -> Noise:
    centre, spread = located.T
    errors, known, drifts = cells - centre, ~np.isnan(cells), False
    if time is not None:
        drift = drift_of(errors, time)
        whole, left, local = (
            np.nanmedian(np.abs(part)) for part in (cells - np.nanmedian(cells), errors, errors - drift)
        )
        drifts = bool(left < _EXPLAINED * whole and local < _DRIFT_GAIN * left)
        centre = centre + drift * drifts
    # A uniform error as wide as the values' rounding gives ties a finite density.
    blur = max(model.step, 4 * model.spread.least) * rng.uniform(-0.5, 0.5, known.sum())
    return Noise.fit(
        np.column_stack([centre, spread])[known], cells[known] + blur, weights[known], folds[known], drifts=drifts
    )
