"""The test for values in each other's columns."""

from dataclasses import replace

import numpy as np

from ebops.detection.evidence import Evidence, Untestable, share_interval
from ebops.stages.batch import Batch
from ebops.stages.unscramble import fit_swaps, judge_groups


def find_scrambled(batch: Batch) -> Evidence:
    batch = replace(batch, options=batch.options.but(method="auto"))
    judged = [part for part in judge_groups(batch, fit_swaps(batch)) if len(part.model.scrambles) > 1]
    if not judged:
        raise Untestable("The swap columns can't be told apart, or there are too few distinct rows.")
    needed = np.log(len(judged) / batch.options.false_alarm_rate)
    pooled = sum(max(part.verdicts.evidence - 1, 0) for part in judged)
    found = pooled > needed
    count = float(sum(part.scrambled.sum() for part in judged))
    rows = np.sort(np.concatenate([part.rows[part.scrambled > 0.5] for part in judged]))
    if not (found and len(rows)):
        return Evidence(False, 0.0, 0.0, share_interval(count, len(batch))[1], rows[:0], "No row looks scrambled.")
    share, names = count / len(batch), ", ".join(batch.options.swap_columns)
    message = f"About {share:.2%} of the rows ({count:,.0f}) have their values of {names} in each other's columns."
    return Evidence(
        True, share, *share_interval(count, len(batch)), rows, message, "whole_batch" if share > 0.9 else "random"
    )
