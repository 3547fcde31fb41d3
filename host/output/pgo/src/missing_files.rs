//! Warns of the profiles whose addresses are wrong without the binary's file.

use crate::addresses::ProfiledFile;
use crate::profile::Format;
use ptframe_session::BinaryKind;

/// Returns the warnings for those of `files` that were not found.
pub(crate) fn warnings(format: Format, files: &[&ProfiledFile]) -> Vec<String> {
    let missing = |kind: BinaryKind| {
        let of_kind = files.iter().filter(move |file| file.kind == kind);
        of_kind.filter(|file| file.image.bytes().is_err())
    };
    let names = |kind: BinaryKind| first_and_count(missing(kind).map(|file| file.image.name()));
    let mut warnings = Vec::new();
    if format == Format::Bolt
        && let Some(names) = names(BinaryKind::File)
    {
        warnings.push(format!(
            "binaries that were not found have file offsets in their profiles: {names}\n  \
             BOLT needs addresses, which differ if a binary is not position-independent or was \
             linked by lld: pass --symfs"
        ));
    }
    if format == Format::AutoFdo
        && let Some(names) = names(BinaryKind::Module)
    {
        warnings.push(format!(
            "modules that were not found have offsets from the start of their code in their \
             profiles: {names}\n  AutoFDO needs file offsets: put their files under --symfs or \
             --search"
        ));
    }
    for kernel in missing(BinaryKind::Kernel) {
        warnings.push(without_vmlinux(format, kernel));
    }
    warnings
}

fn without_vmlinux(format: Format, kernel: &ProfiledFile) -> String {
    let addresses = match format {
        Format::Bolt => "the addresses at which it ran, which are wrong if KASLR moved it",
        Format::AutoFdo => "offsets from the start of its code, where AutoFDO needs file offsets",
        Format::Llvm => "offsets from the start of its code, which are right if that is `_text`",
    };
    let name = kernel.image.name();
    let mut text = format!("without its vmlinux, the profile of {name} has {addresses}");
    if let Err(missing) = kernel.image.bytes() {
        text += &format!("\n  vmlinux: {missing}");
    }
    text
}

/// Returns "a", or "a and 3 more".
fn first_and_count<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    let first = names.next()?;
    Some(match names.count() {
        0 => first.into(),
        others => format!("{first} and {others} more"),
    })
}
