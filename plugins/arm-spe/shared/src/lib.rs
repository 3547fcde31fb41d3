//! The arm-spe plugin as a shared object. It is a crate of its own, because one program cannot
//! hold two crates that export the plugin entry point.

ptframe_sdk::export!(ptframe_arm_spe::ArmSpe);
