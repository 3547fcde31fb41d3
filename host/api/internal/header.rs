//! The comment that `perf script --header` puts before its samples.

use crate::trace::Trace;
use ptframe_text::escaped;

/// The lines of perf's header that say what was recorded, and where.
pub fn header(trace: &Trace) -> String {
    let mut text = String::from("# ========\n");
    let mut add = |key: &str, value: Option<String>| {
        if let Some(value) = value {
            text += &format!("# {key} : {}\n", escaped(&value));
        }
    };
    if let Some(data) = trace.recording.perf_data() {
        let features = data.features();
        let number = |number: Option<u32>| number.map(|number| number.to_string());
        add("hostname", features.hostname.clone());
        add("os release", features.os_release.clone());
        add("perf version", features.perf_version.clone());
        add("arch", features.arch.clone());
        add("nrcpus online", number(features.cpus_online));
        add("nrcpus avail", number(features.cpus_available));
        add("cpudesc", features.cpu_description.clone());
        add("cpuid", features.cpuid.clone());
        let memory = features.total_memory_kib;
        add("total memory", memory.map(|size| format!("{size} kB")));
        let command = features.cmdline.join(" ");
        add("cmdline", (!command.is_empty()).then(|| command + " "));
        for attr in data.attrs() {
            let event = format!(
                "name = {}, type = {}, config = {:#x}",
                attr.name, attr.kind, attr.config
            );
            add("event", Some(event));
        }
    }
    add("decoder", trace.plugin());
    text + "# ========\n#\n"
}
