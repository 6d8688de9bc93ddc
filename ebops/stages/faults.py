"""The three tests, on a batch."""

from dataclasses import replace

import numpy as np

from ebops.detection.evidence import Evidence, Untestable, share_interval
from ebops.detection.shuffled import detect_shuffle
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Floats, Ints, has_all
from ebops.stages.batch import Batch
from ebops.stages.groups import POOLED, Group
from ebops.stages.shifts import find_shift
from ebops.stages.sides import count_model, in_order, reference_sides, sides_of, whole

_SMALL_GROUP = 50


def find_unlabeled(batch: Batch) -> Evidence:
    rows = np.flatnonzero(~has_all(batch.standing_labels))
    return replace(unlabeled_evidence(len(rows), len(batch), batch.options.max_unlabeled), rows=rows)


def unlabeled_evidence(count: int, total: int, allowed: float) -> Evidence:
    share = count / total
    message = f"{count:,} of {total:,} rows ({share:.1%}) lack a label." if count else "Every row has a label."
    return Evidence(share > allowed, share, share, share, np.empty(0, np.intp), message)


def find_shuffled(batch: Batch) -> Evidence:
    """Large groups are tested apart and the small ones together. The share is that of the labelled rows."""
    groups = [group for group in batch.groups if len(group.rows) >= _SMALL_GROUP]
    if small := [group for group in batch.groups if len(group.rows) < _SMALL_GROUP]:
        rest = replace(whole(batch), rows=np.sort(np.concatenate([group.rows for group in small])))
        groups += small if len(small) == 1 else [rest]
    tested, reasons = [], []
    for group in groups:
        sides = sides_of(batch, group)
        try:
            tested.append(
                (
                    group,
                    len(sides.standing),
                    _in_group(batch, group, sides, batch.options.false_alarm_rate / len(groups)),
                )
            )
        except Untestable as reason:
            reasons.append((len(sides.standing), f"{str(reason).replace('.', f'{batch.within(group)}.', 1)}"))
    faulty = [(group, evidence) for group, _, evidence in tested if evidence.found]
    total = sum(count for _, count, _ in tested)
    if not faulty and (not tested or sum(count for count, _ in reasons) > 0.1 * total):
        raise Untestable(max(reasons)[1])
    share, low, high = (
        sum(count * getattr(part, name) for _, count, part in tested) / total for name in ("share", "low", "high")
    )
    if not faulty:
        return replace(max((evidence for *_, evidence in tested), key=lambda evidence: evidence.high), high=high)
    group, worst = max(faulty, key=lambda pair: len(pair[1].rows))
    more = f" {len(faulty) - 1} more groups have misplaced labels." if len(faulty) > 1 else ""
    rows = np.sort(np.concatenate([group.rows[evidence.rows] for group, evidence in faulty]))
    return Evidence(True, share, low, high, rows, f"{worst.message[:-1]}{batch.within(group)}.{more}", worst.pattern)


def _in_group(batch: Batch, group: Group, sides: Sides, rate: float) -> Evidence:
    mixed = group.key == POOLED
    shift = None if mixed else find_shift(batch, group, sides)
    if shift and len(shift.affected):
        share = len(shift.affected) / len(group.rows)
        doubt = "" if len(shift.rows) else ", unless the source lags by nature"
        return Evidence(
            True,
            share,
            *share_interval(len(shift.affected), len(group.rows)),
            shift.affected,
            f"The {shift.words}{doubt}.",
            shift.pattern,
        )
    order = None if mixed else in_order(batch.table, batch.options.order_by, group.rows)
    rows = sides.standing if order is None else order[np.isin(order, sides.standing)]
    reference = reference_sides(batch, group)
    pairs, trusted = _pairs(batch, sides, rows), _pairs(batch, reference, reference.standing)
    evidence = detect_shuffle(pairs, trusted, order is not None, rate, batch.rng(), is_sample=batch.is_sample)
    return replace(evidence, rows=rows[evidence.rows])


def _pairs(batch: Batch, sides: Sides, rows: Ints) -> tuple[Floats, Floats]:
    features, labels = sides.features[rows], sides.labels[rows]
    if model := count_model(batch):
        per_unit = features if sides.exposure is None else features / sides.exposure[rows, None]
        return model.stabilise(per_unit), model.stabilise(model.mean_count(labels))
    return features, labels
