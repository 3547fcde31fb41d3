//! What ptframe says about trace that it could not decode, and `info`.
