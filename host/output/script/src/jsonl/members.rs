//! The members of JSON objects.

/// Starts a member that is not the first of its object.
#[inline]
pub fn key(text: &mut Vec<u8>, name: &str) {
    text.extend_from_slice(b",\"");
    text.extend_from_slice(name.as_bytes());
    text.extend_from_slice(b"\":");
}

/// Appends a member that is not the first of its object.
#[inline]
pub fn member(text: &mut Vec<u8>, name: &str, value: impl serde::Serialize) {
    key(text, name);
    _ = serde_json::to_writer(text, &value);
}

/// Appends `pid`, `tid` and `cpu`, which is null if it is unknown.
pub fn thread_members(text: &mut Vec<u8>, pid: i32, tid: i32, cpu: i32) {
    member(text, "pid", pid);
    member(text, "tid", tid);
    member(text, "cpu", (cpu >= 0).then_some(cpu));
}

/// Appends `time`, which is null if it is unknown.
#[inline]
pub fn time_member(text: &mut Vec<u8>, time: u64) {
    member(text, "time", (time != 0).then_some(time));
}
