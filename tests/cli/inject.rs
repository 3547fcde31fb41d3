//! `inject`.
