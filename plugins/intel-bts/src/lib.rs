//! The Intel Branch Trace Store decoder.
