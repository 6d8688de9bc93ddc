"""How tables appear as assets and as OpenLineage datasets."""

from typing import Any
from urllib.parse import quote, urlsplit

from airflow.sdk import Asset, BaseHook

from ebops.options import is_file

_PORTS = {"postgres": 5432, "mysql": 3306}


def table_asset(conn_id: str | None, table: str) -> Asset:
    """The asset that ebops' operators declare for a table or a file."""
    place = "files" if is_file(table) else quote(conn_id or "", safe="")
    return Asset(f"ebops://{place}/{quote(table, safe='')}")


def assets(conn_id: Any, *tables: Any) -> list[Asset]:
    """Only names that are known when the DAG is parsed can be assets."""
    plain = [name for name in (conn_id or "", *tables) if isinstance(name, str) and "{{" not in name]
    return [table_asset(conn_id, table) for table in tables if table in plain and (conn_id or "") in plain]


def lineage(conn_id: str | None, inputs: list[str | None], outputs: list[str | None]) -> Any:
    from airflow.providers.common.compat.openlineage.facet import Dataset
    from airflow.providers.openlineage.extractors import OperatorLineage

    def dataset(table: str) -> Any:
        if is_file(table):
            url = urlsplit(table)
            return Dataset(
                f"{url.scheme}://{url.hostname}" if url.hostname else "file",
                url.path.lstrip("/") if url.hostname else url.path,
            )
        connection = BaseHook.get_connection(conn_id or "")
        port = connection.port or _PORTS.get(connection.conn_type or "")
        default_schema = ["public"] if connection.conn_type == "postgres" and "." not in table else []
        database = [] if connection.conn_type == "mysql" and "." in table else [connection.schema]
        namespace = f"{connection.conn_type}://{connection.host or ''}" + (f":{port}" if port else "")
        return Dataset(namespace, ".".join(filter(None, [*database, *default_schema, table])))

    return OperatorLineage(
        [dataset(table) for table in inputs if table], [dataset(table) for table in outputs if table]
    )
