//! Write a ptframe decoder plugin in safe Rust.
