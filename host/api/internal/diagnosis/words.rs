//! Numbers and lists as messages give them.

/// The most items that a message lists, so that it stays short enough to be read.
pub const MAX_LISTED: usize = 10;

/// Returns "1 file" or "2 files".
pub fn count(number: u64, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// Returns a size in the largest unit that it reaches, as in "1.5 MiB".
pub fn size(bytes: u64) -> String {
    let units = [("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|(_, shift)| bytes >> shift != 0) {
        Some((unit, shift)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => count(bytes, "byte"),
    }
}

/// Returns a percentage. Rounding never turns some into none or all.
pub fn share(part: u64, whole: u64) -> String {
    match (100.0 * part as f64 / whole.max(1) as f64).round() as u64 {
        0 if part != 0 => "<1%".into(),
        100.. if part < whole => ">99%".into(),
        percent => format!("{}%", percent.min(100)),
    }
}

/// Returns a time in seconds, as `--time` takes it.
pub fn seconds(nanoseconds: u64) -> String {
    format!(
        "{}.{:09}",
        nanoseconds / 1_000_000_000,
        nanoseconds % 1_000_000_000
    )
}

/// Replaces control characters, so that a name from a recording cannot pass for another line.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, "?")
}

/// The first few items, with commas.
pub fn first_few(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items: Vec<_> = items
        .into_iter()
        .take(MAX_LISTED + 1)
        .map(|item| one_line(&item.to_string()))
        .collect();
    if let Some(extra) = items.get_mut(MAX_LISTED) {
        *extra = "...".into();
    }
    items.join(", ")
}

/// The first few items, indented under a heading. `rest` says where the others are.
pub fn list(heading: &str, items: &[String], rest: &str) -> String {
    let mut text = heading.to_owned();
    for item in items.iter().take(MAX_LISTED) {
        text += &format!("\n  {}", item.replace('\n', "\n  "));
    }
    if items.len() > MAX_LISTED {
        text += &format!("\n  and {} more; {rest}", items.len() - MAX_LISTED);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_near_the_ends_are_not_rounded_to_them() {
        let shares = [0, 1, 380, 999, 1000, 2000].map(|part| share(part, 1000));
        assert_eq!(shares, ["0%", "<1%", "38%", ">99%", "100%", "100%"]);
    }
}
