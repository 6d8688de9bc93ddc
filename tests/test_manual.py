"""The manual's code runs. Its DAGs are run with the others, in airflow/test_dags.py."""

import re
import shlex

import pytest

from ebops.cli.main import main
from tests.support.manual import PAGES, blocks, write_readings


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_readings()
    exec("\n".join(blocks(page, "python")), {})
    for command in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        arguments = shlex.split(command)[1:]
        assert main(arguments) == (arguments[0] == "check")
    for target, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        assert not heading or f"# {heading.replace('-', ' ')}\n" in (page.parent / target).read_text().lower().replace(
            ",", ""
        )
