"""From an Airflow connection to a warehouse."""

from importlib.util import find_spec
from typing import Any

from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.sdk import BaseHook

from ebops.errors import InputError
from ebops.storage.warehouses.duck import DuckDBWarehouse
from ebops.storage.warehouses.generic import GenericWarehouse
from ebops.storage.warehouses.session import Warehouse

_LIBPQ_EXTRAS = (
    "sslmode",
    "sslcert",
    "sslkey",
    "sslrootcert",
    "sslcrl",
    "options",
    "connect_timeout",
    "application_name",
)


def warehouse_for(conn_id: str | None) -> Warehouse:
    if conn_id is None:
        raise InputError("Give conn_id, or the path of a Parquet or CSV file in place of a table's name.")
    connection = BaseHook.get_connection(conn_id)
    hook: Any = connection.get_hook()
    if not isinstance(hook, DbApiHook):
        raise InputError(f"Connection {conn_id!r} is of type {connection.conn_type!r}, which is no SQL database.")
    if connection.conn_type == "duckdb":
        if hook.get_database() == ":memory:":
            raise InputError(f"Connection {conn_id!r} names no DuckDB file. Put its path in the connection's host.")
        return DuckDBWarehouse(hook.get_conn)
    if connection.conn_type == "postgres":
        if find_spec("adbc_driver_postgresql") is None:
            raise InputError("PostgreSQL needs ebops installed with its [postgres] extra.")
        from ebops.storage.warehouses.postgres import PostgresWarehouse

        extras = {name: str(value) for name, value in connection.extra_dejson.items() if name in _LIBPQ_EXTRAS}
        return PostgresWarehouse.at(hook.sqlalchemy_url.update_query_dict(extras))
    return GenericWarehouse(hook.get_sqlalchemy_engine())
