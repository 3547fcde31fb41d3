//! Reads Arm snapshot folders.
