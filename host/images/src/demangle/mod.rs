//! Readable names for C++ and Rust symbols, in the form that perf prints when built with `__cxa_demangle`.

/// `None` if `name` is not mangled, or not understood.
pub fn demangle(name: &str) -> Option<String> {
    if !name.starts_with("_Z") {
        return None;
    }
    cpp_demangle::Symbol::new(name).ok()?.demangle().ok()
}
