//! `record`, on made-up machines.
