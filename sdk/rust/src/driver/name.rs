//! The rule for the names of plugins and options.

const MAX_NAME_BYTES: usize = 64;

/// The rule that [`is_name`] applies, in words for error messages.
pub const NAME_RULE: &str =
    "a lower-case letter and then up to 63 lower-case letters, digits and hyphens";

/// Returns whether `text` is a valid name for a plugin or an option.
pub fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(is_allowed)
}
