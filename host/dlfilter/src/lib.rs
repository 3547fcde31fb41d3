//! Runs filters that were written for perf script --dlfilter.
