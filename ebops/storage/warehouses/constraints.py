"""What a database does or demands when a table's rows are updated, as each catalogue tells it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from ebops.storage.warehouses.sql import Sql, with_parameters

# cascade: a foreign key that rewrites its own table. trigger: anything else that runs on an update.
# stamp: a column that takes the time of each update. unique: a key that is checked row by row.
Kind = Literal["cascade", "trigger", "stamp", "generated", "unique"]


@dataclass(frozen=True)
class Constraint:
    kind: Kind
    name: str
    columns: frozenset[str]  # that it depends on; empty where any update counts


# Each query gives lines of a kind, a name, and either a column or an expression.
_POSTGRES = """
WITH RECURSIVE family (member) AS (
    SELECT to_regclass(:name)::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member
), field AS (SELECT * FROM pg_attribute JOIN family ON attrelid = member)
SELECT 'cascade', conname || ' of ' || conrelid::regclass::text, attname::text, NULL
FROM pg_constraint JOIN field ON confrelid = attrelid AND attnum = ANY (confkey) WHERE confupdtype IN ('c', 'n', 'd')
UNION ALL SELECT 'trigger', 'trigger ' || tgname, attname::text, NULL
FROM pg_trigger JOIN family ON tgrelid = member LEFT JOIN field ON attrelid = tgrelid AND attnum = ANY (tgattr)
WHERE NOT tgisinternal AND tgtype & 16 > 0 AND tgenabled IN ('O', 'A')
UNION ALL SELECT 'trigger', 'rule ' || rulename, NULL, NULL
FROM pg_rewrite JOIN family ON ev_class = member WHERE ev_type = '2' AND ev_enabled IN ('O', 'A')
UNION ALL SELECT 'generated', attname::text, NULL, pg_get_expr(adbin, adrelid)
FROM pg_attrdef JOIN field ON adrelid = attrelid AND adnum = attnum WHERE attgenerated <> ''
UNION ALL SELECT 'unique', indexrelid::regclass::text, NULL, pg_get_indexdef(indexrelid, place, false)
FROM pg_index JOIN family ON indrelid = member, generate_series(1, indnkeyatts) AS place
WHERE (indisunique OR indisexclusion) AND indimmediate
"""
_MYSQL = """
SELECT 'cascade', CONCAT(rules.constraint_name, ' of ', rules.table_name), used.referenced_column_name, NULL
FROM information_schema.referential_constraints AS rules JOIN information_schema.key_column_usage AS used
    USING (constraint_schema, constraint_name, table_name)
WHERE update_rule NOT IN ('RESTRICT', 'NO ACTION')
    AND used.referenced_table_schema = :schema AND used.referenced_table_name = :name
UNION ALL SELECT 'trigger', CONCAT('trigger ', trigger_name), NULL, NULL FROM information_schema.triggers
WHERE event_manipulation = 'UPDATE' AND event_object_schema = :schema AND event_object_table = :name
UNION ALL SELECT 'trigger', 'system versioning', NULL, NULL FROM information_schema.tables
WHERE table_type = 'SYSTEM VERSIONED' AND table_schema = :schema AND table_name = :name
UNION ALL SELECT IF(extra LIKE '%on update%', 'stamp', 'generated'), column_name, NULL, generation_expression
FROM information_schema.columns
WHERE (extra LIKE '%on update%' OR generation_expression <> '') AND table_schema = :schema AND table_name = :name
UNION ALL SELECT 'unique', index_name, column_name, NULL FROM information_schema.statistics
WHERE non_unique = 0 AND table_schema = :schema AND table_name = :name
"""
_SQLITE = """
SELECT 'cascade', 'of ' || child.name, coalesce(link."to", key.name), NULL
FROM {catalogue} AS child, pragma_foreign_key_list(child.name, :schema) AS link
    LEFT JOIN pragma_table_info(:name, :schema) AS key ON key.pk = link.seq + 1
WHERE child.type = 'table' AND lower(link."table") = :name AND on_update NOT IN ('RESTRICT', 'NO ACTION')
UNION ALL SELECT 'unique', 'primary key', name, NULL FROM pragma_table_info(:name, :schema) WHERE pk
UNION ALL SELECT 'unique', listed.name, part.name, CASE WHEN part.name IS NULL THEN entry.sql END
FROM pragma_index_list(:name, :schema) AS listed, pragma_index_info(listed.name, :schema) AS part
    LEFT JOIN {catalogue} AS entry ON entry.name = listed.name
WHERE listed."unique"
"""
_DUCKDB = """
SELECT 'unique', constraint_text, unnest(constraint_column_names), NULL FROM duckdb_constraints()
WHERE constraint_type IN ('UNIQUE', 'PRIMARY KEY') AND {own}
UNION ALL SELECT 'unique', index_name, NULL, expressions::VARCHAR FROM duckdb_indexes() WHERE is_unique AND {own}
""".format(own="lower(database_name) = :catalog AND lower(schema_name) = :schema AND lower(table_name) = :name")

Line = tuple[Kind, str, str | None, str | None]


def in_postgres(quoted_name: str) -> Sql:
    return with_parameters(_POSTGRES, {"name": quoted_name})


def in_mysql(schema: str, name: str) -> Sql:
    return with_parameters(_MYSQL, {"schema": schema, "name": name})


def in_sqlite(catalogue: str, schema: str, name: str) -> Sql:
    return with_parameters(_SQLITE.format(catalogue=catalogue), {"schema": schema, "name": name})


def in_duckdb(catalog: str, schema: str, name: str) -> Sql:
    return with_parameters(_DUCKDB, {"catalog": catalog, "schema": schema, "name": name})


def reflected(inspector: sa.Inspector, schema: str | None, name: str) -> list[Line]:
    """What SQLAlchemy knows of any database: keys, foreign keys within the schema, and no triggers."""
    key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
    lines: list[Line] = [("unique", "primary key", column, None) for column in key]
    for index in inspector.get_indexes(name, schema):
        lines += [("unique", str(index["name"]), column, None) for column in index["column_names"] if index["unique"]]
    # A dialect without this lists such constraints among the indexes.
    with suppress(NotImplementedError):
        for unique in inspector.get_unique_constraints(name, schema):
            lines += [("unique", str(unique["name"]), column, None) for column in unique["column_names"]]
    for (_, child), links in inspector.get_multi_foreign_keys(schema).items():
        for link in links:
            action = link.get("options", {}).get("onupdate") or "NO ACTION"
            if link["referred_table"] == name and action.upper() not in ("RESTRICT", "NO ACTION"):
                lines += [("cascade", f"{link['name']} of {child}", part, None) for part in link["referred_columns"]]
    return lines + generated_columns(inspector, schema, name)


def generated_columns(inspector: sa.Inspector, schema: str | None, name: str) -> list[Line]:
    columns = inspector.get_columns(name, schema)
    return [("generated", one["name"], None, one["computed"]["sqltext"]) for one in columns if "computed" in one]


def gathered(lines: Iterable[Line], columns: Iterable[str]) -> list[Constraint]:
    """One constraint for each kind and name. One on a generated column depends on what that is made from."""
    columns, found = list(columns), dict[tuple[Kind, str], set[str]]()
    for kind, name, column, expression in lines:
        found.setdefault((kind, name), set()).update(
            own for own in columns if own.casefold() == (column or "").casefold() or _mentions(expression or "", own)
        )
    made_from = {name: parts for (kind, name), parts in found.items() if kind == "generated"}
    for parts in found.values():
        while more := {part for name in parts for part in made_from.get(name, ())} - parts:
            parts |= more
    return [Constraint(kind, name, frozenset(parts - set(made_from))) for (kind, name), parts in found.items()]


def _mentions(expression: str, column: str) -> bool:
    unescaped = re.sub(r"([\"`])\1", r"\1", expression)
    return re.search(rf"(?<!\w){re.escape(column)}(?!\w)", unescaped, re.IGNORECASE) is not None
