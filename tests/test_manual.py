"""The manual's code runs. Its DAGs are run with the others, in airflow/test_dags.py."""

import re
import shlex

import pandas as pd
import pytest

import ebops
from ebops.cli.main import main
from tests.support.manual import PAGES, ROOT, blocks, write_readings


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_readings()
    exec("\n".join(blocks(page, "python")), {})
    for command in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        arguments = shlex.split(command)[1:]
        assert main(arguments) == (arguments[0] == "check")
    for name, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not heading or f"#-{heading}\n" in re.sub("[,?]", "", target.read_text().lower()).replace(" ", "-")


def test_the_batch_that_breaks_the_rules_gets_its_distances_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks(ROOT / "docs" / "rules.md", "python")[0], names := {})
    result = ebops.repair(pd.read_csv("today.csv"), reference=pd.read_csv("week.csv"))
    assert result.table["distance"].tolist() == names["today"]["distance"].tolist()
    assert result.summary["recheck"]["inconsistent"]["columns"] == ["tailnum"]


def test_the_virtualenv_tasks_function_repairs_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_readings()
    pd.read_csv("readings.csv").to_parquet("readings.parquet")
    [code] = (code for code in blocks(ROOT / "docs" / "airflow.md", "python") if "virtualenv" in code)
    exec(code, names := {"__name__": "manual"})
    assert names["repair"].function("readings.parquet", "fixed.parquet")["changed_rows"] == 10
    assert pd.read_parquet("fixed.parquet").query("low > high").empty
