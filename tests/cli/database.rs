//! `export` to SQLite and PostgreSQL.
