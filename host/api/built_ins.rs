//! The plugins that are linked in. A build with `--no-default-features` has none.

#[cfg(feature = "arm-spe")]
inventory::submit!(ptframe_loader::BuiltIn(
    ptframe_sdk::driver::Plugin::of::<ptframe_arm_spe::ArmSpe>
));

#[cfg(feature = "cs-etm")]
inventory::submit!(ptframe_loader::BuiltIn(
    ptframe_sdk::driver::Plugin::of::<ptframe_cs_etm::CsEtm>
));

#[cfg(feature = "intel-bts")]
inventory::submit!(ptframe_loader::BuiltIn(
    ptframe_sdk::driver::Plugin::of::<ptframe_intel_bts::IntelBts>
));

#[cfg(feature = "intel-pt")]
inventory::submit!(ptframe_loader::BuiltIn(
    ptframe_sdk::driver::Plugin::of::<ptframe_intel_pt::IntelPt>
));

#[cfg(feature = "riscv-etrace")]
inventory::submit!(ptframe_loader::BuiltIn(
    ptframe_sdk::driver::Plugin::of::<ptframe_riscv_etrace::ETrace>
));

#[cfg(feature = "riscv-ntrace")]
inventory::submit!(ptframe_loader::BuiltIn(
    ptframe_sdk::driver::Plugin::of::<ptframe_riscv_ntrace::NTrace>
));
