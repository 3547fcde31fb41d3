//! Finds the traced binaries and reads their code, symbols and source lines.
