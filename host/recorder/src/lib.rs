//! Checks a machine's trace hardware and chooses the settings for perf record.
