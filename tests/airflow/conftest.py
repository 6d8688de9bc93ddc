import json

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


@pytest.fixture
def s3(server, monkeypatch):
    """A client of an S3 stand-in on loopback, which the connections `store` and `other` reach too."""
    import boto3  # which the oldest Airflow's tests do without

    connection = server("s3")
    for name in ("STORE", "OTHER", "AWS_DEFAULT"):
        monkeypatch.setenv(f"AIRFLOW_CONN_{name}", json.dumps(connection))
    for name, value in (
        ("ENDPOINT_URL", connection["extra"]["endpoint_url"]),
        ("ACCESS_KEY_ID", "testing"),
        ("SECRET_ACCESS_KEY", "testing"),
    ):
        monkeypatch.setenv(f"AWS_{name}", value)
    client = boto3.client("s3", **connection["extra"])
    client.create_bucket(Bucket="data")
    return client
