"""The check after a repair. It starts another round where it proves a further fault, and withholds what does harm."""

from collections.abc import Sequence

from ebops.batch.run import Run
from ebops.faults import registry
from ebops.faults.verdicts import Checked, Rechecked
from ebops.pipeline.gate import examine, look_again, rechecked
from ebops.pipeline.rounds import Further, with_another_round
from ebops.pipeline.stage import Stage
from ebops.pipeline.withholding import Withheld, worsening


def check_again(run: Run) -> Run:
    runs, looks = [run], [look_again(run)]
    while run.source.asked and (again := with_another_round(runs[-1], looks[-1])):
        runs.append(again)
        looks.append(look_again(again))
    answers = [seen.checked for seen in looks]
    first = _before(run, answers)
    # A round may uncover a larger fault, which the next one mends. So the longest repair that does no harm stands.
    harms = [_harm([first, *answers[:place]], after) for place, after in enumerate(answers)]
    if all(harms):
        return _withheld(run, harms[0], answers[0])
    kept = max(place for place, harm in enumerate(harms) if not harm)
    run = runs[kept]
    for harm in harms[kept + 1 :][:1]:
        warning = f"The repair of a further fault was withheld, since it would have made the batch worse. {harm}"
        run = run.after(Further.of(run.rounds[1:], {"warnings": [warning]}))
    return run.after(rechecked(run, answers[kept]))


def _before(run: Run, answers: Sequence[Checked]) -> Checked:
    """The gate's answers, or with no gate those that there is a finding to compare with."""
    found = [registry.named(fault) for one in answers for fault in one.with_status("found")]
    return run.find(Checked) or (examine(run.source, found).checked if found else Checked())


def _harm(earlier: Sequence[Checked], after: Checked) -> str:
    return next(filter(None, (worsening(before, after) for before in earlier)), "")


def _withheld(run: Run, harm: str, second: Checked) -> Run:
    """The table is as it came, so the gate's answers are the second check's too."""
    first = run.find(Checked) or examine(run.source).checked
    verdicts = {fault: seen for fault, seen in first.verdicts.items() if fault in second.verdicts}
    suspects = {fault: rows for fault, rows in first.suspects.items() if fault in verdicts}
    return run.after(first, Withheld.because_of(harm), Rechecked(verdicts=verdicts, suspects=suspects))


STAGE = Stage(Rechecked, check_again)
