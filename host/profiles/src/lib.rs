//! Profiles for BOLT, AutoFDO and LLVM.
