//! What the user has already done, so that the command does not advise it.

use crate::trace::Trace;
use ptframe_perf_data::{Attr, attr_flag, attr_type};

/// How a trace was recorded, and with which options it was opened.
#[allow(missing_docs, reason = "a plain name says whether that option is set")]
pub struct Setup {
    /// The name of the plugin that decodes it.
    pub plugin: Option<String>,
    /// The recorder's command line, without the traced program's.
    pub recorder_arguments: Vec<String>,
    /// Whether the recording has a copy of the kernel's code.
    pub has_kcore: bool,
    /// Whether a JIT has mapped a jitdump file.
    pub has_jitdump: bool,
    /// Whether the trace is of user space alone.
    pub is_user_only: bool,
    pub is_archive: bool,
    pub symfs: bool,
    pub search: bool,
    pub debuginfod: bool,
    pub image: bool,
    pub vmlinux: bool,
    pub kallsyms: bool,
    pub guest_vmlinux: bool,
    pub guest_kallsyms: bool,
    pub guest_mount: bool,
    pub guest_data: bool,
    pub guest_code: bool,
    pub host_level: bool,
}

impl Setup {
    /// Describes a trace. No binary is opened.
    pub fn of(trace: &Trace) -> Setup {
        let options = &trace.inputs.session;
        let data = trace.recording.perf_data();
        let command = data.map_or(&[][..], |data| &data.features().cmdline[..]);
        let leaves_out_kernel = |attr: &Attr| {
            attr.kind == attr_type::SOFTWARE || attr.has_flag(attr_flag::EXCLUDE_KERNEL)
        };
        let mut binaries = trace.recording.session.images_outside_kernels();
        // An archive sets a symfs of its own, beside its recording.
        let is_users = |symfs: &std::path::Path| {
            !trace.is_archive || symfs.parent() != trace.inputs.path.parent()
        };
        Setup {
            plugin: trace.plugin(),
            recorder_arguments: command
                .iter()
                .map(ToString::to_string)
                .take_while(|word| word != "--")
                .collect(),
            has_kcore: data.is_some_and(|data| !data.kcore_dirs().is_empty()),
            has_jitdump: binaries.any(|binary| ptframe_images::is_jitdump(binary.name())),
            is_user_only: data.is_some_and(|data| data.attrs().iter().all(leaves_out_kernel)),
            is_archive: trace.is_archive,
            symfs: options.finder.symfs.as_deref().is_some_and(is_users),
            search: !options.finder.extra_folders.is_empty(),
            debuginfod: !options.finder.debuginfod_urls.is_empty(),
            image: !options.images.is_empty(),
            vmlinux: options.vmlinux.is_some(),
            kallsyms: options.kallsyms.is_some(),
            guest_vmlinux: options.guest_vmlinux.is_some(),
            guest_kallsyms: options.guest_kallsyms.is_some(),
            guest_mount: options.guest_mount.is_some(),
            guest_data: trace.inputs.guest_recording.is_some(),
            guest_code: options.guest_code,
            host_level: options.host_level.is_some(),
        }
    }
}
