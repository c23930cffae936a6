"""Prints row counts and sums of row hashes, which are equal if two programs did the same.

Surrogate keys are left out of a dimension's digest, as each program numbers in its own order.
"""

from collections.abc import Callable
from pathlib import Path

import duckdb

from job import TYPE1, TYPES, sql_types, task_parser

VERSION = TYPES | {"valid_from": "timestamp", "valid_to": "timestamp", "is_current": "bool", "is_deleted": "bool"}
FACT = dict.fromkeys(["order_id", "date_key", "customer_sk", "product_sk", "quantity"], "int") | {
    "amount": "decimal(18,4)",
    "size": "text",
}


def csv(pattern: str | Path) -> str:
    return f"""read_csv('{pattern}', header=true, all_varchar=true, delim=',', quote='"', escape='"')"""


def total(source: str, types: dict[str, str]) -> str:
    values = ", ".join(f"{name}::{kind}" for name, kind in sql_types(types).items())
    return "{} rows, sum {}".format(*duckdb.sql(f"SELECT count(*), sum(hash({values})) FROM {source}").fetchall()[0])


def night(inserted: str, expired: str, overwritten: str) -> str:
    return (
        f"inserted {total(inserted, VERSION)}; expired {total(expired, {'valid_to': 'timestamp'})}; "
        f"overwritten {total(overwritten, {name: TYPES[name] for name in TYPE1})}"
    )


def changes(folder: str) -> str:
    """A peer's bulk files. A first night has only the insert file."""
    inserted = csv(Path(folder, "insert.csv"))
    expired, overwritten = (
        csv(path) if path.exists() else f"(FROM {inserted} LIMIT 0)"
        for path in [Path(folder, "expire.csv"), Path(folder, "overwrite.csv")]
    )
    return night(inserted, expired, overwritten)


def dimension(date: str) -> str:
    """The same rows, picked out of starload's export."""
    touched = f"'dimension.parquet' WHERE updated_at = '{date}' AND"
    return night(
        f"{touched} inserted_at = '{date}'",
        f"{touched} NOT is_current",
        f"{touched} inserted_at < '{date}' AND is_current",
    )


def table(path: str) -> str:
    """An export, less what a replay numbers or dates in another way than a fresh load."""
    others = "'sk', 'durable_key', 'previous_sk', 'inserted_at', 'updated_at', 'batch_id'"
    rows = f"SELECT COLUMNS(lambda name: name NOT IN ({others})) FROM '{path}'"
    names = sorted(duckdb.sql(rows).columns)
    return str(duckdb.sql(f"SELECT count(*), sum(hash({', '.join(names)})) FROM ({rows})").fetchone())


TASKS: dict[str, Callable[[str], str]] = {
    "changes": changes,
    "dimension": dimension,
    "facts": lambda pattern: total(csv(pattern), FACT),
    "table": table,
    "diff": lambda path: total(f"(SELECT DISTINCT id FROM {csv(path)})", {"id": "text"}),
    "export": lambda path: total(f"(SELECT row_number() OVER () line, * FROM {csv(path)})", VERSION | {"line": "int"}),
}

if __name__ == "__main__":
    arguments = task_parser(TASKS).parse_args()
    duckdb.sql("SET enable_progress_bar = false")
    print(TASKS[arguments.task](*arguments.inputs))
