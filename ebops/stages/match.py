"""Assignment matching: decide which label belongs to each row."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ebops.columns.cells import count_statuses
from ebops.errors import LimitError
from ebops.matching.decisions import AMBIGUOUS, KEPT, LINKED, NO_PARTNER, SHORTLIST, STATUSES, UNLABELED, Links, decide
from ebops.matching.posterior import Posterior, join_tables, reorder_table
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Ints
from ebops.numerics.gaussians import completed
from ebops.numerics.neighbours import spatial_order
from ebops.relations.base import Relation
from ebops.stages import mix
from ebops.stages.batch import Batch
from ebops.stages.groups import Group, fit_for
from ebops.stages.label_moves import move_labels
from ebops.stages.rules import Rules
from ebops.stages.run import Artifact, Run, Stage
from ebops.stages.sides import sides_of

_LOG = logging.getLogger(__name__)
MOST_PAPER_PAIRS = 100_000_000


def match_rows(run: Run) -> Artifact:
    """Table `links`: each row's status, and its most probable labels (`best_k`) with their `probability_k`."""
    batch, fitted = run.batch, run.artifacts["covariance"]
    links, warnings, overlaps = Links.undecided(np.full(len(batch), KEPT)), [], {}
    # In one table, single labels move only where a test found a shuffle. Version 1 stored no such table.
    movable = np.full(len(batch), batch.joins_two_tables or "movable" not in fitted.tables)
    movable[fitted.tables.get("movable", fitted.tables["shifted"])["row"]] = True
    rules = Rules.of(batch, fitted.tables)
    for group in batch.groups:
        _LOG.info("Matching %s rows%s", f"{len(group.rows):,}", batch.within(group))
        sides, relation = rules.remaining(group, sides_of(batch, group)), fit_for(fitted.fit, group)
        if relation and batch.options.method == "paper":
            found = _assign_densely(run, group, sides)
        elif relation and relation.can_link:
            found, overlaps[group.key] = _weigh(batch, sides, relation, movable[group.rows])
        else:
            found = _as_it_stands(batch, sides)
            if sides.usable_rows.any() and sides.usable_labels.any() and not (relation and relation.lag):
                found.status[sides.usable_rows & batch.joins_two_tables] = AMBIGUOUS
                warnings.append(_no_relation(batch, group))
        labels = np.append(group.labels if batch.joins_two_tables else group.rows, -1)
        links.status[group.rows], links.shortlist[group.rows] = found.status, labels[found.shortlist]
        links.probability[group.rows], links.displaced[group.rows] = found.probability, found.displaced
    rules.carry_out(links)
    columns: dict[str, Any] = {"status": links.status}
    for place in range(SHORTLIST):
        columns |= {f"best_{place}": links.shortlist[:, place], f"probability_{place}": links.probability[:, place]}
    summary = _summary(batch, links, warnings[:10])
    if batch.joins_two_tables:
        shares = {group.key: rules.overlap(group, overlaps.get(group.key)) for group in batch.groups}
        summary["overlap"] = batch.per_group({key: share for key, share in shares.items() if share is not None})
    return Artifact(None, {"links": pd.DataFrame(columns)}, summary)


def _as_it_stands(batch: Batch, sides: Sides) -> Links:
    links = Links.undecided(np.where(sides.own >= 0, KEPT, NO_PARTNER if batch.joins_two_tables else UNLABELED))
    links.shortlist[:, 0] = sides.own
    return links


def _weigh(batch: Batch, sides: Sides, relation: Relation, movable: Bools) -> tuple[Links, float | None]:
    options, count = batch.options, len(sides.own)
    # A label on a row without features can't be judged, and so stays.
    loose_rows, loose_labels = sides.usable_rows, sides.usable_labels.copy()
    loose_labels[sides.own[~loose_rows & (sides.own >= 0)]] = False
    rows, labels, overlap = np.flatnonzero(loose_rows), np.flatnonzero(loose_labels), None
    posterior = Posterior(rows[:0], labels[:0], np.empty(0), np.zeros(count), np.zeros(count))
    own_fits = np.zeros(count, bool)
    if len(rows) and len(labels):
        rows, labels = rows[spatial_order(sides.features[rows])], labels[spatial_order(sides.labels[labels])]
        likelihood = relation.likelihood(sides.select(rows, labels))
        decoys = relation.source == "links"
        if batch.joins_two_tables:
            start = relation.overlap if options.overlap is None else options.overlap
            loose, overlap = join_tables(likelihood, start, batch.rng(), learn=options.overlap is None, decoys=decoys)
        else:
            loose, own_fits[rows] = reorder_table(likelihood, batch.rng(), decoys=decoys)
        posterior = posterior.with_part(loose, rows, labels)
    links = decide(posterior, sides.own, own_fits, movable, options.max_error_rate, two_tables=batch.joins_two_tables)
    unjudged = ~loose_rows & (sides.own >= 0) & ~np.isin(sides.own, links.shortlist[links.status == LINKED, 0])
    links.status[unjudged], links.shortlist[unjudged, 0] = KEPT, sides.own[unjudged]
    return links, overlap


def _assign_densely(run: Run, group: Group, sides: Sides) -> Links:
    """Equation 5 as a one-to-one assignment of labels to the mixed estimates."""
    batch, rows = run.batch, np.flatnonzero(sides.usable_rows)
    labels: Ints = np.setdiff1d(np.flatnonzero(sides.usable_labels), sides.own[~sides.usable_rows])
    if len(rows) * len(labels) > MOST_PAPER_PAIRS:
        raise LimitError(f"method='paper' matches at most {MOST_PAPER_PAIRS:,} pairs in a group. Use method='auto'.")
    links = _as_it_stands(batch, sides)
    if len(rows) and len(labels):
        estimate = mix.estimate(run, group, rows, given_labels=False).mean
        chosen, partner = linear_sum_assignment(
            cdist(completed(estimate), completed(sides.labels[labels]), "sqeuclidean")
        )
        own = np.where(sides.usable_rows, -1, sides.own)
        own[rows[chosen]] = labels[partner]
        links = _as_it_stands(batch, replace(sides, own=own))
        links.status[(own >= 0) & (own != sides.own)] = LINKED
    return links


def _no_relation(batch: Batch, group: Group) -> str:
    return (
        f"No relation between features and labels could be shown{batch.within(group)}, so nothing was linked. "
        "A reference, noise_covariance, more columns or group_by would help."
    )


def _summary(batch: Batch, links: Links, warnings: list[str]) -> dict[str, Any]:
    linked, wanted = links.status == LINKED, links.displaced.sum()
    recoverable = None
    if wanted >= 1:
        moves = batch.joins_two_tables | (links.shortlist[:, 0] != np.arange(len(batch)))
        recoverable = float(min(1, np.nansum(links.probability[moves, 0]) / wanted))
        if wanted >= 10 and linked.sum() < wanted / 2:
            warnings.append(
                f"About {wanted:,.0f} rows have a label elsewhere, but many labels look alike: the best guess is right "
                f"for {recoverable:.0%} of them, and {linked.sum():,} are sure enough to link. More columns or "
                "group_by would help."
            )
    return {
        "link_status": count_statuses(links.status, STATUSES),
        "recoverable_share": recoverable,
        "expected_wrong_changes": float(np.nansum(1 - links.probability[linked, 0])),
        "warnings": warnings,
    }


STAGE = Stage("match", match_rows, edit=move_labels)
