//! Classifies and prints x86 instructions for the Intel decoders.
