//! Rebuilds each thread's call stack from decoded trace.
