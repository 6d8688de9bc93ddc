"""Options that a task changes for a batch that it takes over."""

from collections.abc import Iterable
from dataclasses import replace

from ebops.batch.run import Run
from ebops.errors import InputError
from ebops.faults.own_suite import OwnSuite
from ebops.faults.verdicts import Rechecked
from ebops.pipeline import order
from ebops.pipeline.rounds import Further
from ebops.pipeline.running import perform
from ebops.pipeline.withholding import Withheld
from ebops_airflow.arguments import LATE_OPTIONS


def honoured(run: Run, changed: Iterable[str]) -> Run:
    """The run with stages done again from the last that uses a `changed` option, if that one has run already."""
    done = list(run.outputs)
    users = [[stage for stage in LATE_OPTIONS[name] if order.needs_of(stage, run.batch.options)] for name in changed]
    start = min((done.index(stages[-1]) for stages in users if stages and stages[-1] in done), default=len(done))
    if start == len(done) or run.find(Withheld):
        return run
    if Rechecked.name in done[start:] and OwnSuite.name in run.get(Rechecked).verdicts:
        raise InputError(f"This task would change rows that a suite has checked. Give its options to {done[start]!r}.")
    again = replace(run, outputs={}, edits={})
    for place, name in enumerate(done):
        if place < start:
            again = again.after(run.outputs[name])
        elif name != Further.name:
            again = perform(again, name)
    if run.find(Further) and not again.find(Further):  # or the later rounds that are stored would be replayed
        again = again.after(Further())
    return again
