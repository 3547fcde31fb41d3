//! Compiler profiles, and `merge`.
