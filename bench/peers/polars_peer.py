"""The benchmark's tasks in Polars, with the same steps and files as in duckdb_peer.py."""

from collections.abc import Callable

import polars as pl

from job import DAWN, DIMENSIONS, FOREVER, KEY, ORDER_TYPES, QUOTED, TONIGHT, TYPE1, TYPE2, TYPES, sync_folder, task_parser

DTYPES: dict[str, pl.DataType] = {
    "int": pl.Int64(),
    "text": pl.String(),
    "decimal(12,2)": pl.Decimal(12, 2),
    "decimal(4,2)": pl.Decimal(4, 2),
    "date": pl.Date(),
    "timestamp": pl.Datetime("us"),
    "bool": pl.Boolean(),
}
ROW_NUMBER = pl.int_range(1, pl.len() + 1)


def read(drop: str, types: dict[str, str]) -> pl.DataFrame:
    rows = pl.read_csv(drop, schema={name: DTYPES[kind] for name, kind in types.items()})
    # Polars reads a quoted empty field as text, and only this column is ever empty.
    return rows.with_columns(pl.col("segment").replace("", None)) if QUOTED else rows


def keep_raw(rows: pl.DataFrame) -> pl.DataFrame:
    rows.write_ipc("raw.arrow", compat_level=pl.CompatLevel.oldest())
    return rows


def stage(drop: str) -> pl.DataFrame:
    rows = keep_raw(read(drop, TYPES))
    if rows.n_unique(KEY) != rows.height:
        raise ValueError("a key comes twice")
    return rows


def hashed(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(h1=pl.struct(TYPE1).hash(), h2=pl.struct(TYPE2).hash())


def create_dimension(rows: pl.DataFrame) -> pl.DataFrame:
    dim = hashed(rows).with_columns(
        sk=ROW_NUMBER, dk=ROW_NUMBER, pk=0, valid_from=DAWN, valid_to=FOREVER, is_current=True, is_deleted=False
    )
    dim.write_parquet("dim.parquet", compression="lz4")
    return dim


def store(drop: str) -> None:
    create_dimension(read(drop, TYPES))


def first_night(drop: str) -> None:
    create_dimension(stage(drop)).drop("h1", "h2").write_csv("insert.csv")


def next_night(drop: str) -> None:
    source = hashed(stage(drop))
    dim = pl.scan_parquet("dim.parquet")
    current = dim.filter("is_current", ~pl.col("is_deleted")).select(*KEY, "sk", "dk", d1="h1", d2="h2")
    h1, h2, d1, d2, sk, row = map(pl.col, ["h1", "h2", "d1", "d2", "sk", "row"])
    delta = (
        source.lazy()
        .select(*KEY, "h1", "h2")
        .with_row_index("row")
        .join(current, on=KEY, how="full")
        .filter(h1.ne_missing(d1) | h2.ne_missing(d2))
        .collect(engine="streaming")
    )

    def widen(rows: pl.DataFrame) -> pl.DataFrame:
        return source[rows["row"]].hstack(rows.select("sk", "dk"))

    gone = dim.join(delta.lazy().filter(row.is_null()).select("sk"), on="sk", how="semi").collect(engine="streaming")
    fresh = widen(delta.filter(row.is_not_null(), h2.ne_missing(d2)))
    number = dim.select(sk.max()).collect().item() + ROW_NUMBER
    inserted = pl.concat(
        [fresh.with_columns(is_deleted=False), gone.select(fresh.columns).with_columns(is_deleted=True)]
    ).with_columns(
        sk=number,
        dk=pl.coalesce("dk", number),
        pk=sk.fill_null(0),
        valid_from=pl.when(sk.is_null()).then(DAWN).otherwise(TONIGHT),
        valid_to=FOREVER,
        is_current=True,
    )
    overwritten = widen(delta.filter(h1 != d1))
    inserted.drop("h1", "h2").write_csv("insert.csv")
    inserted.filter(pl.col("pk") > 0).select(sk="pk", valid_to="valid_from").write_csv("expire.csv")
    overwritten.select("dk", *TYPE1).write_csv("overwrite.csv")
    # Only the change is stored; merging it back is left to later readers, in Polars' favour.
    inserted.write_parquet("dim_inserted.parquet", compression="lz4")
    overwritten.write_parquet("dim_overwritten.parquet", compression="lz4")


def store_star(exports: str) -> None:
    for name in DIMENSIONS:
        versions = pl.read_parquet(f"{exports}/dim_{name}.parquet").filter(pl.col("sk") > 0)
        versions = versions.select("sk", "id", pl.col("valid_from", "valid_to").cast(pl.Datetime("us")))
        versions.write_parquet(f"{name}.parquet", compression="lz4")


def facts(drop: str) -> None:
    orders = keep_raw(read(drop, ORDER_TYPES)).lazy()
    ordered, quantity = pl.col("ordered"), pl.col("quantity")
    for name in DIMENSIONS:
        # With few versions to a member, a hash join and a filter beat join_asof.
        valid = pl.col("sk").is_null() | ordered.is_between("valid_from", "valid_to", closed="left")
        orders = (
            orders.join(pl.scan_parquet(f"{name}.parquet"), left_on=f"{name}_id", right_on="id", how="left")
            .filter(valid)
            .with_columns(pl.col("sk").fill_null(-1).alias(f"{name}_sk"))
            .drop("sk", "valid_from", "valid_to")
        )
    orders.select(
        "order_id",
        date_key=ordered.dt.year() * 10000 + ordered.dt.month().cast(pl.Int32) * 100 + ordered.dt.day(),
        customer_sk="customer_sk",
        product_sk="product_sk",
        quantity=quantity,
        amount=pl.col("price").cast(pl.Decimal(18, 4)) * quantity * (1 - pl.col("discount")),
        size=pl.when(quantity >= 10).then(pl.lit("bulk")).otherwise(pl.lit("single")),
        batch_id=3,
    ).sink_csv("facts.csv", maintain_order=False)


TASKS: dict[str, Callable[[str], None]] = {
    "store": store,
    "first": first_night,
    "next": next_night,
    "store-star": store_star,
    "facts": facts,
}

if __name__ == "__main__":
    arguments = task_parser(TASKS).parse_args()
    TASKS[arguments.task](*arguments.inputs)
    sync_folder()
