//! The frozen C types between ptframe and its decoder plugins.
