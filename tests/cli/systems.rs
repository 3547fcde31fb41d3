//! Kernels, guests, exception levels and code that changes.
