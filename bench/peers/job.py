"""What the peers share: the generated data's description, their arguments, and syncing."""

import argparse
import json
import os
from collections.abc import Iterable
from datetime import datetime

DAWN, TONIGHT, FOREVER = map(datetime.fromisoformat, ["1900-01-01", "2027-01-02", "9999-12-31"])

with open("workload.json", encoding="utf-8") as description:
    _ABOUT = json.load(description)

_COLUMNS: list[dict[str, str]] = _ABOUT["columns"]
QUOTED: bool = _ABOUT["quoted"]
# Types are spelled as in a starload job file.
TYPES = {c["name"]: c["type"] for c in _COLUMNS}
KEY, TYPE1, TYPE2 = ([c["name"] for c in _COLUMNS if c["role"] == role] for role in ["key", "type1", "type2"])
ORDER_TYPES = {
    "order_id": "int",
    "customer_id": "int",
    "product_id": "int",
    "ordered": "timestamp",
    "quantity": "int",
    "price": "decimal(12,2)",
    "discount": "decimal(4,2)",
}
DIMENSIONS = ["customer", "product"]


def sql_types(types: dict[str, str]) -> dict[str, str]:
    """DuckDB knows all the job file's names for types, but its int is 32 bits."""
    return {name: "bigint" if kind == "int" else kind for name, kind in types.items()}


def task_parser(tasks: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser()
    parser.add_argument("task", choices=list(tasks))
    parser.add_argument("inputs", nargs="*")
    return parser


def sync_folder() -> None:
    for name in [*filter(os.path.isfile, os.listdir()), "."]:
        descriptor = os.open(name, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
