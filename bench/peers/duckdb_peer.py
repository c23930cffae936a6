"""The benchmark's tasks in DuckDB. Each is a script of SQL, run on dim.duckdb.

A night keeps a typed raw copy of the drop, refuses duplicate keys, compares stored
hashes, writes the insert, expire and overwrite files and updates the stored dimension.
"""

from collections.abc import Callable

import duckdb

from job import DAWN, DIMENSIONS, FOREVER, KEY, ORDER_TYPES, TONIGHT, TYPE1, TYPE2, TYPES, sql_types, sync_folder, task_parser

KEYS, COLUMNS = ", ".join(KEY), ", ".join(TYPES)


def read(drop: str, types: dict[str, str]) -> str:
    return f"""read_csv('{drop}', header=true, auto_detect=false, quote='"', escape='"', columns={sql_types(types)})"""


def keep_raw(drop: str, types: dict[str, str]) -> str:
    return f"COPY (FROM {read(drop, types)}) TO 'raw.parquet' (COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0);"


def stage(drop: str) -> str:
    return f"""
        {keep_raw(drop, TYPES)}
        SELECT if(count(*) = (SELECT count(*) FROM 'raw.parquet'), 'ok', error('a key comes twice'))
        FROM (SELECT DISTINCT {KEYS} FROM 'raw.parquet');"""


def hashed(source: str) -> str:
    return f"(SELECT *, hash({', '.join(TYPE1)}) h1, hash({', '.join(TYPE2)}) h2 FROM {source})"


def create_dimension(source: str) -> str:
    return f"""
        CREATE TABLE dim AS
        SELECT sk, sk dk, 0::BIGINT pk, * EXCLUDE sk, TIMESTAMP '{DAWN}' valid_from,
            TIMESTAMP '{FOREVER}' valid_to, true is_current, false is_deleted
        FROM (SELECT row_number() OVER () sk, * FROM {hashed(source)});"""


def store(drop: str) -> str:
    """Just the part of the first night that the next one needs."""
    return create_dimension(read(drop, TYPES))


def first_night(drop: str) -> str:
    return stage(drop) + create_dimension("'raw.parquet'") + "COPY (SELECT * EXCLUDE (h1, h2) FROM dim) TO 'insert.csv';"


def next_night(drop: str) -> str:
    return f"""
        {stage(drop)}
        CREATE TEMP TABLE delta AS
        SELECT s.*, d.sk, d.dk, s.h1 <> d.h1 overwrite,
            CASE WHEN d.sk IS NULL THEN 'new' WHEN s.id IS NULL THEN 'deleted'
                WHEN s.h2 <> d.h2 THEN 'versioned' ELSE 'overwritten' END kind
        FROM {hashed("'raw.parquet'")} s
        FULL JOIN (SELECT {KEYS}, sk, dk, h1, h2 FROM dim WHERE is_current AND NOT is_deleted) d
            ON {" AND ".join(f"s.{c} = d.{c}" for c in KEY)}
        WHERE s.h1 IS DISTINCT FROM d.h1 OR s.h2 IS DISTINCT FROM d.h2;
        CREATE TEMP TABLE ins AS
        SELECT n sk, coalesce(dk, n) dk, coalesce(sk, 0) pk, {COLUMNS}, h1, h2,
            if(sk IS NULL, TIMESTAMP '{DAWN}', TIMESTAMP '{TONIGHT}') valid_from,
            TIMESTAMP '{FOREVER}' valid_to, true is_current, is_deleted
        FROM (SELECT (SELECT max(sk) FROM dim) + row_number() OVER () n, * FROM (
            SELECT sk, dk, {COLUMNS}, h1, h2, false is_deleted FROM delta WHERE kind IN ('new', 'versioned')
            UNION ALL
            SELECT sk, dk, {COLUMNS}, h1, h2, true FROM dim SEMI JOIN (FROM delta WHERE kind = 'deleted') USING (sk)));
        COPY (SELECT * EXCLUDE (h1, h2) FROM ins) TO 'insert.csv';
        COPY (SELECT pk sk, valid_from valid_to FROM ins WHERE pk > 0) TO 'expire.csv';
        COPY (SELECT dk, {", ".join(TYPE1)} FROM delta WHERE overwrite) TO 'overwrite.csv';
        BEGIN;
        UPDATE dim SET valid_to = ins.valid_from, is_current = false FROM ins WHERE dim.sk = ins.pk;
        UPDATE dim SET h1 = o.h1, {", ".join(f"{c} = o.{c}" for c in TYPE1)}
            FROM (FROM delta WHERE overwrite) o WHERE dim.dk = o.dk;
        INSERT INTO dim FROM ins;
        COMMIT;"""


def store_star(exports: str) -> str:
    return "".join(
        f"CREATE TABLE {name} AS SELECT sk, id, valid_from, valid_to FROM '{exports}/dim_{name}.parquet' WHERE sk > 0;"
        for name in DIMENSIONS
    )


def load_facts(drop: str, join: str) -> str:
    return f"""
        {keep_raw(drop, ORDER_TYPES)}
        COPY (
            SELECT order_id, year(ordered) * 10000 + month(ordered) * 100 + day(ordered) date_key,
                coalesce(customer.sk, -1) customer_sk, coalesce(product.sk, -1) product_sk, quantity,
                price * (1 - discount) * quantity::DECIMAL(9,0) amount,
                if(quantity >= 10, 'bulk', 'single') size, 3 batch_id
            FROM 'raw.parquet' {" ".join(join.format(name) for name in DIMENSIONS)}
        ) TO 'facts.csv';"""


def facts(drop: str) -> str:
    """With few versions to a member, a hash join and a filter beat ASOF JOIN."""
    return load_facts(drop, "LEFT JOIN {0} ON {0}_id = {0}.id AND ordered >= {0}.valid_from AND ordered < {0}.valid_to")


def facts_asof(drop: str) -> str:
    return load_facts(drop, "ASOF LEFT JOIN {0} ON {0}_id = {0}.id AND ordered >= {0}.valid_from")


def diff(old: str, new: str) -> str:
    text = dict.fromkeys(TYPES, "text") | {"id": TYPES["id"]}
    values = TYPE1 + TYPE2
    return f"""
        COPY (
            SELECT id, CASE WHEN o.id IS NULL THEN 'added' WHEN n.id IS NULL THEN 'removed' ELSE 'changed' END change,
                {", ".join(f"o.{c} old_{c}, n.{c} new_{c}" for c in values)}
            FROM {read(new, text)} n FULL JOIN {read(old, text)} o USING (id)
            WHERE o.id IS NULL OR n.id IS NULL OR {" OR ".join(f"o.{c} IS DISTINCT FROM n.{c}" for c in values)}
        ) TO 'changes.csv';"""


def export() -> str:
    return f"""
        SET preserve_insertion_order = true;
        COPY (SELECT * EXCLUDE (h1, h2) FROM dim ORDER BY {KEYS}, valid_from) TO 'export.csv';"""


TASKS: dict[str, Callable[..., str]] = {
    "store": store,
    "first": first_night,
    "next": next_night,
    "store-star": store_star,
    "facts": facts,
    "facts-asof": facts_asof,
    "diff": diff,
    "export": export,
}


def main() -> None:
    parser = task_parser(TASKS)
    parser.add_argument("--memory")
    parser.add_argument("--print", action="store_true", help="print the SQL and run nothing")
    args = parser.parse_args()
    sql = "SET preserve_insertion_order = false; SET enable_progress_bar = false;"
    if args.memory:
        sql += f"SET memory_limit = '{args.memory}';"
    sql += TASKS[args.task](*args.inputs)
    if args.print:
        print(sql)
        return
    with duckdb.connect("dim.duckdb") as db:
        for statement in db.extract_statements(sql):
            db.execute(statement).fetchall()
    sync_folder()


if __name__ == "__main__":
    main()
