//! Call chains, last branches and call traces in `decode`.
