"""Decodes hardware traces: Intel PT and BTS, Arm CoreSight and SPE, and RISC-V's.

>>> import ptframe
>>> ptframe.demo().counts()["instructions"]
34648

`Trace.table` gives DuckDB, Polars and pyarrow a stream of rows, and `ptframe.spark` reads a fleet's recordings.
"""

from ._native import (
    Batch,
    DecodeWarning,
    Error,
    InputError,
    OptionsError,
    PluginError,
    QueryError,
    Table,
    Trace,
    demo,
    merge_profiles,
    open,
)

__all__ = [
    "Batch",
    "DecodeWarning",
    "Error",
    "InputError",
    "OptionsError",
    "PluginError",
    "QueryError",
    "Table",
    "Trace",
    "demo",
    "merge_profiles",
    "open",
]
