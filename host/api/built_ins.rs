//! The plugins that are linked in. A build with `--no-default-features` has none.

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
