"""The database exports, against perf's branches, perf's schema and a real PostgreSQL."""

import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import tools
from support.recordings import Recording

POSTGRES = Path("/usr/lib/postgresql/15/bin")
HOSTILE = "</script>'; --\\.\t\"\n\\N"


@pytest.fixture(scope="module")
def psql():
    """The command for a server of our own, which listens only on a socket in a private folder."""
    # The server refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [POSTGRES / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, stdout=subprocess.DEVNULL, check=True)

        run("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C")
        settings = f"-c listen_addresses= -c unix_socket_directories={folder} -c fsync=off -p 5432"
        run("pg_ctl", "--wait", "--log", f"{folder}/log", "-o", settings, "start")
        try:
            yield [POSTGRES / "psql", "-XAt", "-h", folder, "-p", "5432", "-U", "test", "-d", "postgres"]
        finally:
            run("pg_ctl", "--wait", "--mode=immediate", "stop")


def open_sqlite(recording, folder):
    tools.output(recording.ptframe("export", "--format=sqlite", "-o", folder / "db"))
    return sqlite3.connect(folder / "db")


def test_postgres_holds_what_sqlite_holds(programs, psql, tmp_path):
    recording = programs("pt-cyc", "demo", "long_jump")
    symfs = Path(shutil.copytree(recording.symfs, tmp_path / "root"))
    tools.output(["objcopy", f"--redefine-sym=_start={HOSTILE}", symfs / "ptframe/demo"])
    recording = Recording(recording.path, symfs)
    database, script = open_sqlite(recording, tmp_path), tmp_path / "script.sql"
    tools.output(recording.ptframe("export", "--format=postgres", "-o", script))
    tools.output([*psql, "-f", script])

    def same(text):
        return {"t": "1", "f": "0", "None": ""}.get(text, re.sub(r"(\.\d)0$", r"\1", text))

    names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")]
    assert len(names) == 36
    for name in names:
        query = (
            f"SELECT * FROM {name} ORDER BY 1, 3" if name == "comm_threads_view" else f"SELECT * FROM {name} ORDER BY 1"
        )
        rows = tools.output([*psql, "-0", "-F", "\x1f", "-c", query]).split("\0")[:-1]
        expected = [[same(str(value)) for value in row] for row in database.execute(query)]
        assert [[same(value) for value in row.split("\x1f")] for row in rows] == expected, name
    assert (HOSTILE,) in database.execute("SELECT symbol FROM calls_view").fetchall()


def test_samples_are_perfs_branches(hosted_program, tmp_path):
    recording = hosted_program("signals.c", "pt")
    query = "SELECT ip_hex, symbol, to_ip_hex, to_symbol FROM samples_view WHERE event LIKE 'branches%' ORDER BY id"
    ours = [
        f"{ip} {name} => {to} {to_name}" for ip, name, to, to_name in open_sqlite(recording, tmp_path).execute(query)
    ]
    text = tools.output(recording.perf("--itrace=b", "-F", "ip,sym,addr")).replace("[unknown]", "unknown")
    assert ours == [" ".join(line.split()) for line in text.splitlines()]


def test_tables_and_views_have_the_columns_of_perfs_script(programs, tmp_path):
    """perf's script needs Qt to run, so its statements are read from its text."""
    path = tools.perf().resolve().parents[1] / "lib/perf-core/scripts/python/export-to-sqlite.py"
    text = re.sub(r"\+ emit_to_hex\(('[\w.]+')\) \+|\+ emit_to_hex\(('\w+')\)", r"\1\2", path.read_text())
    theirs, ours = sqlite3.connect(":memory:"), open_sqlite(programs("pt", "demo"), tmp_path)
    for literals in re.findall(r"do_query\(query, ('(?:CREATE|ALTER) (?:.|\n)*?')\)\n", text):
        statement = "".join(re.findall(r"'((?:[^'\\]|\\.)*)'", literals)).replace("\\'", "'")
        # The second definition of `samples` is for another mode.
        theirs.execute(statement.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS"))

    def schema(database):
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master")]
        return {name: [column[1] for column in database.execute(f"PRAGMA table_info({name})")] for name in names}

    own_tables = {"plugin_samples", "plugin_values"}
    assert {name: columns for name, columns in schema(ours).items() if name not in own_tables} == schema(theirs)
