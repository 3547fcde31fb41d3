//! The machines, threads and address spaces of a recording, over time.
