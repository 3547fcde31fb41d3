//! `archive`, and decoding what it gathers.
