//! Exports branches and calls to SQLite and PostgreSQL.
