import pytest

from tests.support.gx_batches import pandas_batch, sql_batch


@pytest.fixture(params=["pandas", "sqlite", "postgres"])
def batch_of(request, server, tmp_path):
    return (
        pandas_batch if request.param == "pandas" else lambda frame: sql_batch(frame, request.param, server, tmp_path)
    )
