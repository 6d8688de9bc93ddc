"""The order of the stages, and which of them a batch needs."""

from typing import Any

from ebops.numerics.threads import serial_blas
from ebops.stages import check, covariance, match, mix, pseudo_labels, scores, unscramble
from ebops.stages.batch import Batch
from ebops.stages.run import Run

STAGES = {
    stage.name: stage
    for stage in (
        check.GATE,
        unscramble.STAGE,
        covariance.STAGE,
        scores.STAGE,
        mix.STAGE,
        match.STAGE,
        check.RECHECK,
        pseudo_labels.STAGE,
    )
}
_NEEDS = {"scores": "covariance", "mix": "scores", "match": "covariance", "pseudo_labels": "mix"}


def plan(batch: Batch) -> list[str]:
    """The stages between the gate and the result, in order."""
    goal, options = batch.goal, batch.options
    links = goal in ("link", "repair") and bool(options.feature_columns)
    fills = goal in ("fill", "repair") and bool(options.feature_columns)
    estimates = fills or (links and options.method == "paper")
    needed = {
        "unscramble": goal in ("unscramble", "repair") and bool(options.swap_columns),
        "covariance": links or fills,
        "scores": estimates,
        "mix": estimates,
        "match": links,
        "recheck": goal == "repair",
        "pseudo_labels": fills,
    }
    return [name for name in STAGES if needed.get(name)]


def perform(run: Run, name: str) -> Run:
    with serial_blas():
        return run.after(STAGES[name], STAGES[name].work(run))


def advance(run: Run, through: str = "pseudo_labels") -> Run:
    """Perform the planned stages that have not run yet, up to and including `through`."""
    order = list(STAGES)
    for name in plan(run.source):
        if name not in run.artifacts and order.index(name) <= order.index(through):
            run = perform(run, name)
    return run


def perform_with_needs(run: Run, name: str) -> Run:
    """Perform one stage, after those whose output it needs. A stage whose columns weren't given is passed over."""
    options = run.source.options
    if not (options.swap_columns if name == "unscramble" else options.feature_columns) or name in run.artifacts:
        return run
    need = _NEEDS.get(name) if name != "match" or options.method != "paper" else "mix"
    return perform(perform_with_needs(run, need) if need else run, name)


def finish(run: Run) -> Run:
    """Perform the rest of the plan, or pass over it if the gate found nothing to repair."""
    if check.needs_repair(run):
        return advance(run)
    for name in plan(run.source):
        if name not in run.artifacts:
            run = run.after(STAGES[name], None)
    return run


def summarise(run: Run) -> dict[str, Any]:
    """The stages' summaries as one, for a finished run."""
    summary: dict[str, Any] = {"rows": len(run.source), "method": run.source.options.method}
    summary |= {"noise_covariance": None, "gamma": None, "expected_wrong_changes": 0.0, "warnings": []}
    for artifact in run.artifacts.values():
        for name, value in artifact.summary.items():
            summary[name] = summary[name] + value if name in ("expected_wrong_changes", "warnings") else value
    if run.source.goal in ("check", "repair"):
        summary["outcome"] = check.outcome(run)
    return summary
