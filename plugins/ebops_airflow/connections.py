"""From an Airflow connection to a warehouse."""

from importlib.util import find_spec
from typing import Any

import sqlalchemy as sa
from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.sdk import BaseHook

from ebops.errors import InputError
from ebops.storage.warehouses.duck import DuckDBWarehouse
from ebops.storage.warehouses.generic import GenericWarehouse
from ebops.storage.warehouses.session import Warehouse


def warehouse_for(conn_id: str | None) -> Warehouse:
    if conn_id is None:
        raise InputError("Give conn_id, or the path of a Parquet or CSV file in place of a table's name.")
    connection = BaseHook.get_connection(conn_id)
    hook: Any = connection.get_hook()
    if not isinstance(hook, DbApiHook):
        raise InputError(f"Connection {conn_id!r} is of type {connection.conn_type!r}, which is no SQL database.")
    return _ROUTES.get(connection.conn_type or "", _generic)(connection, hook)


def _duckdb(connection: Any, hook: Any) -> Warehouse:
    if hook.get_database() == ":memory:":
        raise InputError(
            f"Connection {connection.conn_id!r} names no DuckDB file. Put its path in the connection's host."
        )
    return DuckDBWarehouse(hook.get_conn)


def _postgres(connection: Any, hook: Any) -> Warehouse:
    if find_spec("adbc_driver_postgresql") is None:
        raise InputError("PostgreSQL needs ebops installed with its [postgres] extra.")
    from ebops.storage.warehouses.postgres import PostgresWarehouse, libpq_options

    options = {name: value for name, value in connection.extra_dejson.items() if name in libpq_options()}
    texts = {name: str(int(value) if isinstance(value, bool) else value) for name, value in options.items()}
    return PostgresWarehouse.at(hook.sqlalchemy_url.update_query_dict(texts))


def _mysql(connection: Any, hook: Any) -> Warehouse:
    # The hook writes a space as a plus, which SQLAlchemy doesn't read back as a space.
    given = {"username": connection.login, "password": connection.password, "database": connection.schema}
    return GenericWarehouse(sa.create_engine(sa.make_url(hook.get_uri()).set(**given)))


def _snowflake(connection: Any, hook: Any) -> Warehouse:
    from ebops.storage.warehouses.snowflake import SnowflakeWarehouse

    return SnowflakeWarehouse(hook.get_conn)


def _generic(connection: Any, hook: Any) -> Warehouse:
    return GenericWarehouse(hook.get_sqlalchemy_engine())


_ROUTES = {"duckdb": _duckdb, "postgres": _postgres, "mysql": _mysql, "snowflake": _snowflake}
