"""A fleet's recordings as a Spark DataFrame, decoded on the executors.

Each executor needs this package and pyarrow, and must see the recordings at the same paths as the driver.
"""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Unpack

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

import ptframe

from .types import Filters, Options, Path, Profile, ProfileFormat, TableName

# Spark has no unsigned type. Its own reader of Parquet makes the same of one.
_UNSIGNED = pa.decimal128(20, 0)


def read(
    spark: SparkSession,
    recordings: Iterable[Path],
    table: TableName = "samples",
    *,
    columns: Sequence[str] | None = None,
    itrace: str | None = None,
    function: str | None = None,
    inline: bool = False,
    filters: Filters | None = None,
    strict: bool = False,
    **options: Unpack[Options],
) -> DataFrame:
    """One table of all the recordings or archives, with a task for each.

    A recording that cannot be used is named in a warning and skipped, or with `strict` raises an error. With `strict`,
    trace that cannot be decoded fails the job too; otherwise the table `gaps` has it.
    """
    choice: dict[str, Any] = {"columns": columns, "itrace": itrace, "function": function, "inline": inline}
    # The columns are the same for every recording, and so are wrong arguments.
    fields = pa.schema(ptframe.demo().select(**filters or {}).table(table, **choice))
    schema = pa.schema([(field.name, _for_spark(field.type)) for field in fields])
    needs_flow = table in ("calls", "edges", "functions")
    paths = _usable(spark, recordings, options, strict, needs_flow)

    def rows_of(path: str) -> Iterator[ptframe.Batch]:
        try:
            yield from _open(path, options).select(**filters or {}).table(table, **choice)
        except ptframe.QueryError:
            return  # `function` did not run in this recording.
        except ptframe.Error as error:
            warnings.warn(f"skipped the rest of {path}: {error}", ptframe.DecodeWarning, stacklevel=1)

    def decode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for index in batch["id"].to_pylist():
                with _warnings(strict):
                    for rows in rows_of(paths[index]):
                        yield pa.record_batch(rows).cast(schema)

    return spark.range(0, len(paths), 1, len(paths)).mapInArrow(decode, from_arrow_schema(schema))


def profiles(
    spark: SparkSession,
    recordings: Iterable[Path],
    format: ProfileFormat,
    *,
    strict: bool = False,
    **options: Unpack[Options],
) -> list[Profile]:
    """A compiler's profile for each build of a binary, summed over the recordings."""

    def decode(path: str) -> list[Profile]:
        # A kcore has the code that ran.
        with_kcore: Options = {"prefer_kcore": True}
        with _warnings(strict):
            return _open(path, with_kcore | options).profiles(format)

    paths = _usable(spark, recordings, options, strict, needs_flow=False)
    return spark.sparkContext.parallelize(paths, len(paths)).map(decode).treeReduce(_merge)


def _merge(one: list[Profile], other: list[Profile]) -> list[Profile]:
    return ptframe.merge_profiles(one, other)


def _open(path: str, options: Options) -> ptframe.Trace:
    # Spark gives each task one core.
    on_one_core: Options = {"jobs": 1}
    return ptframe.open(path, **on_one_core | options)


def _warnings(strict: bool) -> AbstractContextManager[None]:
    return warnings.catch_warnings(action="error" if strict else "always", category=ptframe.DecodeWarning)


def _usable(
    spark: SparkSession, recordings: Iterable[Path], options: Options, strict: bool, needs_flow: bool
) -> list[str]:
    """Opens each recording on an executor, so that the driver can name the bad ones before any is decoded."""
    if isinstance(recordings, str | os.PathLike):
        raise TypeError("recordings must be a list of paths")
    paths = [os.path.abspath(path) for path in recordings]

    def check(path: str) -> tuple[bool, list[str]]:
        try:
            trace = _open(path, options)
            trace._check(needs_flow)
        except ptframe.OptionsError:
            raise
        except ptframe.Error as error:
            return False, [str(error).removeprefix(f"{path}: ")]
        return True, trace.description()["warnings"]

    usable = []
    for path, (is_usable, texts) in zip(paths, spark.sparkContext.parallelize(paths).map(check).collect(), strict=True):
        for text in texts:
            if strict:
                raise ptframe.InputError(f"{path}: {text}")
            warnings.warn(f"{'' if is_usable else 'skipped '}{path}: {text}", ptframe.DecodeWarning, stacklevel=3)
        if is_usable:
            usable.append(path)
    if not usable:
        raise ptframe.InputError(f"none of the {len(paths)} recordings can be used")
    return usable


def _for_spark(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if pa.types.is_list(kind):
        return pa.list_(_for_spark(kind.value_type))
    return _UNSIGNED if kind == pa.uint64() else kind
