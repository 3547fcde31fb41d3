//! The Intel Processor Trace decoder.
