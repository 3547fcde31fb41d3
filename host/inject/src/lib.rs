//! Writes a recording again with samples synthesized from its trace.
