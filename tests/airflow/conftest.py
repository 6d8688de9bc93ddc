import pytest

from tests.support.tables import faulty_batch
from tests.support.tasks import execute

TRUTH, GIVEN, _ = faulty_batch(150)


@pytest.fixture
def run(duck, tmp_path):
    duck.load("given", GIVEN)
    duck.load("truth", TRUTH)

    def run(kind, xcoms=None, **arguments):
        source = {} if "upstream" in arguments else {"conn_id": "warehouse", "table": "given"}
        return execute(
            kind(**{"task_id": kind.__name__, "artifact_path": str(tmp_path / "artifacts"), **source, **arguments}),
            xcoms=xcoms,
        )

    return run
