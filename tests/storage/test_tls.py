"""A connection's TLS settings reach the driver."""

import json

import pytest
import sqlalchemy as sa

from ebops.storage.warehouses.sources import Source
from ebops_airflow.connections import warehouse_for
from tests.support import servers

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def keys(or_skip):
    with or_skip(), servers.certificates() as folder:
        yield folder


@pytest.fixture(scope="module")
def mariadb(keys, or_skip):
    with or_skip(), servers.mariadb(f"--ssl-cert={keys}/own.crt", f"--ssl-key={keys}/own.key") as connection:
        yield connection


@pytest.fixture
def transaction(monkeypatch):
    def transaction(connection, extra):
        monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", json.dumps(connection | {"extra": extra}))
        return warehouse_for("warehouse").transaction()

    return transaction


FORMS = {
    "nested": lambda ca: {"ssl": {"ca": ca}},
    "nested as text": lambda ca: {"ssl": json.dumps({"ca": ca})},
    "flat": lambda ca: {"ssl_ca": ca, "ssl_verify_cert": True},
    "flat as text": lambda ca: {"ssl_ca": ca, "ssl_verify_identity": "true", "ssl_disabled": "false"},
}


@pytest.mark.parametrize("client", ["mysql-connector-python", "pymysql"])
@pytest.mark.parametrize("form", FORMS)
def test_mariadb_is_reached_only_with_its_own_certificate(mariadb, keys, transaction, client, form):
    with transaction(mariadb, {"client": client} | FORMS[form](f"{keys}/own.crt")) as session:
        assert session.read(["SHOW STATUS LIKE 'Ssl_version'"])[1][0].as_py().startswith("TLS")
    with (
        pytest.raises(sa.exc.DBAPIError, match=r"(?i)certificate"),
        transaction(mariadb, {"client": client} | FORMS[form](f"{keys}/other.crt")),
    ):
        pass


def test_both_of_postgres_drivers_verify_the_server(keys, or_skip, transaction):
    settings = ["-l", "-c", f"ssl_cert_file={keys}/own.crt", "-c", f"ssl_key_file={keys}/own.key"]
    with or_skip(), servers.postgres(*settings) as connection:
        own, other = ({"sslmode": "verify-full", "sslrootcert": f"{keys}/{name}.crt"} for name in ("own", "other"))
        # psycopg describes a query, and ADBC reads it.
        query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        for extra in (own, {"sqlalchemy_query": own}):
            with transaction(connection, extra) as session:
                assert Source(query=query).read(session)["ssl"].to_pylist() == [True]
        with pytest.raises(Exception, match="certificate verify failed"), transaction(connection, other):
            pass
