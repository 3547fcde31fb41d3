"""Parquet files and the Python package's streams, as DuckDB, Polars and pyarrow read them."""

import json
from collections import Counter

import duckdb
import polars as pl
import ptframe
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import tools
from support.recordings import Recording


def parquet(recording, folder, table, *options):
    out = folder / f"{table}.parquet"
    tools.output(recording.ptframe("export", "--format=parquet", "--table", table, "-o", out, *options))
    return out


def answer(recording, *command):
    return json.loads(tools.output(recording.ptframe(*command, "--json")))


def rows(query, file):
    return duckdb.read_parquet(str(file)).query("t", query).fetchall()


@pytest.mark.parametrize("name", ["python-pt", "mixed-cyc-pt", "python-cpu-etm", "gzip-bts"])
def test_duckdb_counts_what_stats_report_and_the_log_do(workloads, tmp_path, name):
    recording = workloads[name]
    stats, report = answer(recording, "stats"), answer(recording, "report")
    taken = {binary["name"]: binary["taken_branches"] for binary in stats["binaries"] if binary["taken_branches"]}
    assert sum(taken.values()) == recording.count("taken_branches")

    samples, edges = parquet(recording, tmp_path, "samples"), parquet(recording, tmp_path, "edges")
    assert pq.ParquetFile(samples).num_row_groups > 1 or name != "mixed-cyc-pt"
    assert dict(rows("SELECT dso, count(*) FROM t WHERE ip <> 0 AND addr <> 0 GROUP BY dso", samples)) == taken
    assert dict(rows("SELECT dso, sum(count) FROM t GROUP BY dso", edges)) == taken

    logged = Counter()
    for log in recording.logs:
        for line in tools.output([tools.builder(), "edges", log.isa, log.path]).splitlines():
            source, target, count = line.split()
            logged[int(source, 16), int(target, 16)] += int(count)
    found = rows("SELECT ip, addr, count(*) FROM t WHERE ip <> 0 AND addr <> 0 GROUP BY ALL", samples)
    assert {(ip, addr): count for ip, addr, count in found} == logged

    # Build ids and offsets join the tables, whatever the addresses were.
    ends = "build_id, file_offset, addr_build_id, addr_file_offset"
    in_samples = rows(f"SELECT {ends}, count(*) FROM t WHERE ip <> 0 AND addr <> 0 GROUP BY ALL", samples)
    assert set(in_samples) == set(rows(f"SELECT {ends}, sum(count) FROM t GROUP BY ALL", edges))

    functions, calls = parquet(recording, tmp_path, "functions"), parquet(recording, tmp_path, "calls")
    assert rows("SELECT sum(own_instructions) FROM t", functions) == [(stats["instructions"],)]
    # BTS has no record of what ran after the last branch.
    assert stats["instructions"] == recording.count("instructions") or name == "gzip-bts"
    expected = {(row["name"], row["binary"], row["calls"]) for row in report["functions"] if row["calls"]}
    assert set(rows("SELECT function, dso, calls FROM t WHERE calls > 0", functions)) == expected
    assert set(rows("SELECT function, dso, count(*) FROM t WHERE has_start GROUP BY ALL", calls)) == expected


def plain(table):
    """Without dictionaries, which differ from batch to batch."""
    return pa.table(
        {
            field.name: column.cast(pa.string()) if pa.types.is_dictionary(field.type) else column
            for field, column in zip(table.schema, table.columns, strict=True)
        }
    )


@pytest.mark.parametrize(
    ("table", "itrace"),
    [("samples", "b"), ("samples", "i100igl"), ("calls", None), ("edges", None), ("functions", None), ("gaps", None)],
)
def test_every_reader_gets_the_same_from_the_file_and_from_python(workloads, tmp_path, table, itrace):
    recording = workloads["ls-pt"]
    file = parquet(recording, tmp_path, table, *[f"--itrace={itrace}"] * bool(itrace))
    stream = ptframe.open(recording.path, symfs=recording.symfs).table(table, itrace=itrace)
    expected = pa.table(stream)
    expected.validate(full=True)
    assert (expected.num_rows == 0) == (table == "gaps")
    assert plain(pq.read_table(file)).equals(plain(expected))
    assert pq.read_schema(file).types == expected.schema.types
    assert pl.read_parquet(file).rows() == pl.DataFrame(stream).rows()
    assert rows("FROM t", file) == duckdb.sql("FROM stream").fetchall() == pl.DataFrame(stream).rows()


def test_every_instruction_is_a_row_and_nulls_are_read_alike(workloads, tmp_path):
    recording = workloads["python-pt"]
    columns = ["ip", "symbol", "addr_file_offset"]
    file = parquet(recording, tmp_path, "samples", "--itrace=i1i", f"--columns={','.join(columns)}")
    stream = ptframe.open(recording.path, symfs=recording.symfs).table(itrace="i1i", columns=columns)
    query = "SELECT count(*), count(symbol), sum(ip), count(addr_file_offset), sum(hash(symbol, ip))"
    expected = duckdb.from_arrow(stream).query("t", f"{query} FROM t").fetchall()
    assert rows(f"{query} FROM t", file) == expected
    assert expected[0][0] == recording.count("instructions")
    counted = pl.scan_parquet(file).select(pl.len(), pl.col("symbol").count()).collect()
    assert counted.row(0) == expected[0][:2]


def test_columns_have_their_types_and_a_payload_is_a_number(tmp_path):
    tools.output([tools.builder(), "scenarios", tmp_path])
    recording = Recording(tmp_path / "ptwrite/perf.data", tmp_path / "ptwrite")
    table = pq.read_table(parquet(recording, tmp_path, "samples", "--itrace=w"))
    assert [table[name].type for name in ["ip", "addr", "payload"]] == [pa.uint64()] * 3
    assert pa.types.is_dictionary(table["symbol"].type)
    text = tools.output(recording.ptframe("decode", "--itrace=w", "-F", "synth"))
    assert table["payload"].to_pylist() == [int(line.split("payload: ")[1].split()[0], 16) for line in text.splitlines()]
