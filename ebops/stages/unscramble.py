"""Permutation EM: decide, for each row, whether its values sit in each other's columns."""

import logging
from dataclasses import dataclass
from itertools import combinations

import msgspec
import numpy as np
import pandas as pd

from ebops.columns.cells import count_statuses, status_column
from ebops.errors import InputError, suggestion
from ebops.numerics.arrays import Floats, Ints, has_any
from ebops.numerics.budget import within_budget
from ebops.stages.batch import Batch
from ebops.stages.context import ContextColumn, context_matrix, describe_context
from ebops.stages.groups import POOLED, Group
from ebops.stages.run import Artifact, Edit, Run, Stage
from ebops.stages.value_moves import can_move, moved_columns
from ebops.swaps.groups import learn_groups
from ebops.swaps.learning import FEWEST_ROWS, Setting, learn_model
from ebops.swaps.model import PaperModel, Rows, SwapModel, in_order
from ebops.swaps.paper import fit_paper_model
from ebops.swaps.permutations import scrambles
from ebops.swaps.posterior import Verdicts, judge

_LOG = logging.getLogger(__name__)
STATUSES = ("kept", "unscrambled", "ambiguous", "suspect")
KEPT, UNSCRAMBLED, AMBIGUOUS, SUSPECT = range(len(STATUSES))
_BORROWED_ROWS = 100
_WEIGHTS_IN_A_SUMMARY = 10


class SwapFit(msgspec.Struct, frozen=True, eq=False):
    context: list[ContextColumn]
    models: dict[str, SwapModel | PaperModel]
    borrowed: dict[str, float] = {}  # imaginary rows of each class, which lend a group the others' shares of damage


@dataclass(frozen=True, eq=False)
class Judged:
    """One group's rows that have any value, and what its model makes of them."""

    group: Group
    rows: Ints
    model: SwapModel | PaperModel
    verdicts: Verdicts

    @property
    def scrambled(self) -> Floats:
        return np.maximum(1 - self.verdicts.sound - self.verdicts.wrong, 0)


def unscramble_columns(run: Run) -> Artifact:
    """Table `swaps`: each row's `status` and `probability`, and the column that value k is to come `from_k`.

    `best_k` is the same for the likeliest repair of a row that was moved or is in doubt, and `best_probability` is
    that repair's. A source of −1 leaves the cell empty. `value_moves.moved_columns` carries out either.
    """
    batch, columns = run.batch, run.batch.options.swap_columns
    fit = run.fitted.get("unscramble") or fit_swaps(batch)
    status, probability = np.full(len(batch), KEPT), np.full(len(batch), np.nan)
    source = np.tile(np.arange(len(columns), dtype=np.int8), (len(batch), 1))
    best, best_probability = source.copy(), np.full(len(batch), np.nan)
    judged = judge_groups(batch, fit)
    for part in judged:
        rows, verdicts = part.rows, part.verdicts
        undo, moves = np.argsort(part.model.scrambles, axis=1)[verdicts.best], verdicts.best > 0
        moves[moves] = can_move(batch.table, columns, rows[moves], undo[moves])
        best[rows[moves]], best_probability[rows[moves]] = undo[moves], verdicts.probability[moves]
        if batch.options.method == "auto":
            moves = within_budget(np.where(moves, verdicts.probability, 0), batch.options.max_error_rate)
        conditions = [moves, verdicts.sound >= 0.5, part.scrambled >= 0.2]
        status[rows] = np.select(conditions, [UNSCRAMBLED, KEPT, AMBIGUOUS], SUSPECT)
        source[rows[moves]], probability[rows] = undo[moves], verdicts.probability
    status[(status == KEPT) & ~in_order(batch.numbers(columns), _declared(batch))] = SUSPECT
    summary = {
        "swap_status": count_statuses(status, STATUSES),
        "expected_wrong_changes": float((1 - probability[status == UNSCRAMBLED]).sum()),
        "permutation_weights": batch.per_group({part.group.key: _named_weights(part, columns) for part in judged}),
        "bayes_permutation_error": _bayes_error(judged),
        "warnings": _warnings(batch, judged)[:10],
    }
    table = pd.DataFrame(source).add_prefix("from_").assign(status=status, probability=probability)
    table = table.join(pd.DataFrame(best).add_prefix("best_")).assign(best_probability=best_probability)
    return Artifact(fit, {"swaps": table}, summary)


def move_values(batch: Batch, artifact: Artifact | None) -> Edit:
    columns, status, probability, moved = (
        batch.options.swap_columns,
        np.full(len(batch), KEPT),
        np.full(len(batch), np.nan),
        {},
    )
    if artifact is not None:
        swaps = artifact.tables["swaps"]
        status, probability = swaps["status"].to_numpy(), swaps["probability"].to_numpy()
        moved = moved_columns(batch.table, columns, swaps.filter(like="from_").to_numpy())
    added = {"ebops_swap_status": status_column(status, STATUSES), "ebops_swap_probability": probability}
    return Edit("unscramble", batch.with_columns(moved | added), columns, probability, np.arange(len(batch)))


def fit_swaps(batch: Batch) -> SwapFit:
    options = batch.options
    _LOG.info("Learning what sound values of %s look like", ", ".join(options.swap_columns))
    allowed, context = (
        scrambles(options.swap_columns, options.permutations),
        describe_context(batch.table, options.context_columns or (), batch.ids),
    )
    rows = _rows(batch, context)
    reference = rows[:0] if batch.trusted is None else _rows(batch.trusted, context)
    groups = {group.key: (rows[group.rows], reference[group.reference]) for group in batch.groups}
    setting, models = Setting.of(rows.values, allowed, _declared(batch)), dict[str, SwapModel | PaperModel]()
    if options.method == "paper":
        for key, (own, trusted) in groups.items():
            if (has_any(own.values)).sum() >= FEWEST_ROWS:
                start = trusted if len(trusted) >= FEWEST_ROWS else own
                models[key] = fit_paper_model(own.values[has_any(own.values)], start.values, allowed, batch.rng())
    elif len(groups) > 1:
        own_models, pooled = learn_groups(groups, (rows, reference), setting, options.seed)
        models |= own_models | ({POOLED: pooled} if pooled else {})
    else:
        models |= {key: model for key, parts in groups.items() if (model := learn_model(*parts, setting, batch.rng()))}
    fit = SwapFit(context, models)
    if len(groups) < 2 or options.method == "paper" or not (judged := judge_groups(batch, fit)):
        return fit
    counts = pd.DataFrame(
        [dict(zip(_classes(part.model), part.verdicts.weights * len(part.rows), strict=True)) for part in judged]
    ).sum()
    return SwapFit(context, models, (counts * min(1, _BORROWED_ROWS / counts.sum())).to_dict())


def judge_groups(batch: Batch, fit: SwapFit) -> list[Judged]:
    """The groups that have a model."""
    table, judged = _rows(batch, fit.context), []
    for group in batch.groups:
        rows = group.rows[has_any(table.values[group.rows])]
        if len(rows) and (model := fit.models.get(group.key) or fit.models.get(POOLED)):
            borrowed = np.array([fit.borrowed.get(name, 0) for name in _classes(model)]) if fit.borrowed else 0.0
            judged.append(Judged(group, rows, model, judge(model, table[rows], batch.rng(), borrowed)))
    return judged


def _classes(model: SwapModel | PaperModel) -> list[str]:
    return [*map(str, model.scrambles), *(f"error {index}" for index in range(len(model.scrambles[0]) + 2))]


def _rows(batch: Batch, context: list[ContextColumn]) -> Rows:
    return Rows(batch.numbers(batch.options.swap_columns), context_matrix(context, batch.table, batch.ids))


def _declared(batch: Batch) -> list[tuple[int, int]]:
    columns, ordered = batch.options.swap_columns, batch.options.ordered
    for name in ordered:
        if name not in columns:
            raise InputError(f"ordered names {name!r}, which is not among swap_columns.{suggestion(name, columns)}")
    return list(combinations(map(columns.index, ordered), 2))


def _named_weights(part: Judged, columns: tuple[str, ...]) -> list[dict[str, object]]:
    weights = part.verdicts.weights[: len(part.model.scrambles)]
    heaviest = np.argsort(-weights, kind="stable")[:_WEIGHTS_IN_A_SUMMARY]
    return [
        {"permutation": [columns[i] for i in part.model.scrambles[index]], "weight": float(weights[index])}
        for index in heaviest
    ]


def _bayes_error(judged: list[Judged]) -> float | None:
    """E_P*: the mean chance that a row's most probable scramble is not its true one, errors of other kinds aside."""
    explained = sum((1 - part.verdicts.wrong).sum() for part in judged)
    return float(max(0, 1 - sum(part.verdicts.probability.sum() for part in judged) / explained)) if explained else None


def _warnings(batch: Batch, judged: list[Judged]) -> list[str]:
    columns, warnings = batch.options.swap_columns, []
    if skipped := len(batch.groups) - len(judged):
        where = f" in {skipped} groups" if batch.options.group_by else ""
        warnings.append(
            f"There are too few distinct, complete rows{where} to tell scrambled ones, so none was changed there."
        )
    for part in judged:
        for members in part.model.alike if isinstance(part.model, SwapModel) else ():
            names = " and ".join(columns[index] for index in members)
            warnings.append(
                f"{names} can't be told apart{batch.within(part.group)}, so their values were not exchanged."
            )
    return warnings


STAGE = Stage("unscramble", unscramble_columns, SwapFit, move_values)
