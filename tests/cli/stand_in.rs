//! Standing in for perf, and `--dlfilter`.
