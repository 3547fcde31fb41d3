//! Tests on recordings that are built here, byte by byte.

mod builder;
mod compressed;
mod damage;
mod mutation;
mod reading;
mod recorders;
mod text;
mod tracepoints;
mod writing;
