//! The rule for the names of plugins and options.

/// What [`is_name`] accepts, for messages.
pub const NAME_RULE: &str =
    "a lower-case letter and then up to 63 lower-case letters, digits and hyphens";

/// Whether `text` can name a plugin or an option.
pub fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(is_allowed)
}
