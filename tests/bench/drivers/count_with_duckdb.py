"""count_with_duckdb.py RECORDING SYMFS: counts the taken branches from each function, and prints their sum."""

import sys

import duckdb
import ptframe

samples = ptframe.open(sys.argv[1], symfs=sys.argv[2], jobs=1).table(columns=["symbol", "ip", "addr"])
duckdb.sql("SET threads = 1")
counts = duckdb.execute("SELECT symbol, count(*) FROM samples WHERE ip <> 0 AND addr <> 0 GROUP BY symbol").fetchall()
print(sum(count for _, count in counts))
