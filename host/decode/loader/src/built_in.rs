//! The plugins that are linked into the program.

use ptframe_sdk::driver::Plugin;

/// A plugin that is linked in, registered with `inventory::submit!`.
pub struct BuiltIn(pub fn() -> Plugin);

inventory::collect!(BuiltIn);

/// Sorted by name.
pub(crate) fn built_ins() -> Vec<Plugin> {
    let mut plugins: Vec<Plugin> = inventory::iter::<BuiltIn>()
        .map(|built_in| built_in.0())
        .collect();
    plugins.sort_by_key(|plugin| plugin.info().name.get_all());
    plugins
}
