"""The Python package, alone and on a Spark cluster with two executor processes."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time

import duckdb
import ptframe
import ptframe.spark
import pyarrow as pa
import pytest
from pyspark.sql import SparkSession

from support import tools
from support.recordings import record_programs


def command(*arguments):
    return json.loads(tools.output([tools.ptframe(), *arguments, "--json"]))


def test_results_are_those_of_the_command(programs):
    recording = programs("pt-cyc", "demo", "slow_path")
    trace = ptframe.open(recording.path, symfs=recording.symfs)
    options = [recording.path, "--symfs", recording.symfs]
    assert trace.description() == command("info", *options)
    assert trace.counts().items() >= command("stats", *options).items()
    assert trace.latency("compact") == command("report", "--function=compact", *options)
    assert trace.losses() == []
    part = trace.select(comms=["demo"]).select(symbols=["fibonacci"])
    assert part.counts()["instructions"] == command("stats", "--symbols=fibonacci", *options)["instructions"]


def test_errors_name_their_cause(tmp_path):
    (tmp_path / "bad").write_bytes(bytes(500))
    trace = ptframe.demo()
    for error, message, work in [
        (ptframe.InputError, "bad: not a perf.data file", lambda: ptframe.open(tmp_path / "bad")),
        (ptframe.PluginError, "nothing", lambda: ptframe.demo(plugin="nothing")),
        (ptframe.QueryError, "no function named `partitio`.*\n  partition", lambda: trace.latency("partitio")),
        (ptframe.OptionsError, "has no column `sym`", lambda: trace.table(columns=["sym"])),
        (TypeError, "unexpected keyword argument 'tid'", lambda: trace.select(tid=[1])),
        (pa.ArrowInvalid, "and so no calls", lambda: pa.table(ptframe.demo(plugin="arm-spe").table("calls"))),
    ]:
        with pytest.raises(error, match=message):
            work()


def test_what_was_not_decoded_is_a_warning(programs, tmp_path):
    trace = ptframe.open(programs("pt", "demo").path, symfs=tmp_path)
    for work in [trace.counts, lambda: pa.table(trace.table()), lambda: list(trace.table("calls"))]:
        with pytest.warns(ptframe.DecodeWarning, match="(?s)not decoded.*/ptframe/demo .*was not found"):
            work()
    with pytest.warns(ptframe.DecodeWarning, match="was not found"), pytest.raises(ptframe.QueryError):
        trace.latency("main")
    with pytest.warns(ptframe.DecodeWarning):
        assert [(loss["cause"], loss["binary"]) for loss in trace.losses()] == [("MissingCode", "/ptframe/demo")]


def test_an_installed_plugin_decodes(tmp_path):
    library = next(tools.ptframe().parent.glob("lib*intel_pt*.so"))
    assert ptframe.demo(plugin=library).counts() == ptframe.demo().counts()


def test_other_threads_run_during_a_decode(workloads):
    recording = workloads["mixed-cyc-pt"]
    trace = ptframe.open(recording.path, symfs=recording.symfs, jobs=1)
    decode = threading.Thread(target=trace.latency, args=["main"], kwargs={"inline": True})
    decode.start()
    turns = 0
    while decode.is_alive():
        turns += 1
        time.sleep(0.001)
    assert turns > 10


@pytest.mark.parametrize(
    "work",
    [
        "trace.latency('malloc', inline=True)",
        "sum(map(len, trace.table(itrace='i1i')))",
        "pyarrow.table(trace.table(itrace='i1i', columns=['cpu']))",
    ],
)
def test_ctrl_c_ends_a_decode(workloads, work):
    recording = workloads["mixed-cyc-pt"]
    # The signal comes when the decode has started its thread.
    program = f"""
import os, signal, threading, time, ptframe, pyarrow
# A shell's background job starts with the signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
trace = ptframe.open({str(recording.path)!r}, symfs={str(recording.symfs)!r}, jobs=1)
threads = lambda: set(os.listdir("/proc/self/task"))
def interrupt():
    while len(threads() - before) < 2: time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)
before = threads()
threading.Thread(target=interrupt).start()
# A reader wraps the interrupt in its own exception. It is raised again after the next call.
try: {work}
except pyarrow.ArrowInvalid: time.sleep(0)
print("finished")
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120, check=False)
    assert (result.returncode, result.stdout) == (-signal.SIGINT, ""), result.stderr
    assert "KeyboardInterrupt" in result.stderr


def test_the_stubs_describe_the_module(tmp_path):
    tools.output(["env", "-C", tmp_path, sys.executable, "-m", "mypy.stubtest", "ptframe._native"])


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_WORKER_DIR", str(folder))
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        builder = SparkSession.builder.master("local-cluster[2,1,1024]")
        settings = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": str(folder),
            "spark.task.maxFailures": "1",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
        }
        with builder.config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """A folder whose `fleet` has four archives, and one whose recording is corrupt."""
    folder = tmp_path_factory.mktemp("fleet")
    (folder / "fleet").mkdir()
    runs = [("pt-cyc", "demo"), ("pt-cyc", "demo", "recursion"), ("pt-cpu", "demo", "demo"), ("pt-cyc", "slow_path")]
    for number, run in enumerate(runs):
        tools.output(record_programs(folder, *run).ptframe("archive", "-o", folder / f"fleet/host{number}.ptframe"))
    shutil.copytree(folder / "fleet/host0.ptframe", folder / "fleet/corrupt.ptframe")
    (folder / "fleet/corrupt.ptframe/perf.data").write_bytes(bytes(range(256)))
    return folder


@pytest.mark.parametrize("table", ["samples", "calls", "edges", "functions"])
def test_spark_has_the_rows_of_a_single_machine(spark, fleet, table):
    with pytest.warns(ptframe.DecodeWarning, match="skipped .*corrupt.ptframe.*not a perf.data file"):
        frame = ptframe.spark.read(spark, sorted(fleet.glob("fleet/*")), table)
    expected = []
    for path in sorted(fleet.glob("fleet/host*")):
        expected += duckdb.from_arrow(ptframe.open(path).table(table)).fetchall()
    assert [tuple(row) for row in frame.collect()] == expected


def test_spark_decodes_in_two_processes_and_is_strict_on_request(spark, fleet):
    workers = spark.sparkContext.parallelize(range(8), 8).map(lambda _: time.sleep(0.2) or os.getppid()).collect()
    assert len(set(workers)) == 2
    with pytest.raises(ptframe.InputError, match="corrupt.ptframe"):
        ptframe.spark.read(spark, fleet.glob("fleet/*"), strict=True)


def test_spark_reads_our_parquet(spark, workloads, tmp_path):
    recording = workloads["python-pt"]
    tools.output(recording.ptframe("export", "--format=parquet", "-o", tmp_path / "out.parquet"))
    query = "SELECT count(*), count(symbol), sum(ip), sum(length(addr_symbol)), count(payload) FROM t"
    spark.read.parquet(str(tmp_path / "out.parquet")).createOrReplaceTempView("t")
    expected = duckdb.read_parquet(str(tmp_path / "out.parquet")).query("t", query).fetchall()[0]
    assert tuple(spark.sql(query).first()) == expected


@pytest.mark.parametrize("options", [["--itrace=i100igl"], ["--table=calls"]])
def test_spark_reads_our_lists_times_and_truths(spark, programs, tmp_path, options):
    path = str(tmp_path / "out.parquet")
    tools.output(programs("pt-cyc", "demo").ptframe("export", "--format=parquet", *options, "-o", path))
    expected = duckdb.read_parquet(path).fetchall()
    assert len(expected) > 100
    assert [tuple(row) for row in spark.read.parquet(path).collect()] == expected


@pytest.mark.filterwarnings("ignore:skipped")
def test_the_manuals_snippets_run_and_give_the_commands_results(spark, fleet, monkeypatch):
    monkeypatch.chdir(fleet)
    names = {"spark": spark}
    snippets = re.findall(r"```python\n(.*?)```", (tools.ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(snippets) >= 3
    for snippet in snippets:
        exec(snippet, names)  # noqa: S102

    recordings = sorted(fleet.glob("fleet/host*"))
    functions = command("report", *recordings)["functions"]
    assert [tuple(row) for row in names["hottest"]] == [(row["name"], row["own_instructions"]) for row in functions[:3]]
    assert names["p99"] == command("report", "--function=partition", *recordings)["latency"]["p99"]
    tools.output([tools.ptframe(), "export", "--format=bolt", "-o", "expected", *recordings])
    texts = {path.name: path.read_text() for path in (fleet / "expected").iterdir()}
    assert {path.name: path.read_text() for path in (fleet / "profiles").iterdir()} == texts
