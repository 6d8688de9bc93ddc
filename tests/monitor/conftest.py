import pytest

from tests.support.monitors import Monitor


@pytest.fixture
def monitor(tmp_path):
    return Monitor(tmp_path / "artifacts")
