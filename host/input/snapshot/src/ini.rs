//! Parses ini files as people save them, with any line ending and any spacing.
//!
//! The names of sections and keys match in any letter case.

use std::path::PathBuf;

use crate::error::Error;

/// A parsed ini file.
pub struct Ini {
    /// The path that errors name.
    path: PathBuf,
    pub sections: Vec<Section>,
}

/// A `[section]`, with its keys and values in the order of the file.
pub struct Section {
    pub name: String,
    entries: Vec<(String, String)>,
}

impl Section {
    /// Returns the last value that is given for `key`, unless it is empty.
    pub fn get(&self, key: &str) -> Option<&str> {
        let (_, value) = self
            .entries
            .iter()
            .rfind(|(name, _)| name.eq_ignore_ascii_case(key))?;
        if value.is_empty() { None } else { Some(value) }
    }
}

impl Ini {
    /// Parses the contents of the file at `path`.
    pub fn parse(path: PathBuf, bytes: &[u8]) -> Result<Ini, Error> {
        let mut ini = Ini {
            path,
            sections: Vec::new(),
        };
        let text = ptframe_text::decode(bytes).replace("\r\n", "\n");
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            let line = without_comment(line).trim();
            if let Some(rest) = line.strip_prefix('[')
                && let Some(name) = rest.strip_suffix(']')
            {
                ini.sections.push(Section {
                    name: name.trim().to_owned(),
                    entries: Vec::new(),
                });
            } else if let Some((key, value)) = line.split_once('=')
                && let Some(section) = ini.sections.last_mut()
            {
                let key = key.trim().to_owned();
                let value = value.trim().trim_matches('"').to_owned();
                section.entries.push((key, value));
            } else if !line.is_empty() {
                return Err(ini.invalid(format!(
                    "line {number} is neither a [section] nor a KEY=VALUE inside one"
                )));
            }
        }
        Ok(ini)
    }

    /// Returns the sections with this name. A file may have several.
    fn sections_named(&self, name: &str) -> impl Iterator<Item = &Section> {
        self.sections
            .iter()
            .filter(move |section| section.name.eq_ignore_ascii_case(name))
    }

    /// Returns the keys and values of all sections with this name.
    pub fn entries(&self, section: &str) -> impl Iterator<Item = (&str, &str)> {
        self.sections_named(section)
            .flat_map(|section| &section.entries)
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Returns the value of a key, from the last section with this name that gives it one.
    pub fn get(&self, section: &str, key: &str) -> Option<&str> {
        self.sections_named(section)
            .filter_map(|section| section.get(key))
            .last()
    }

    /// Returns the value of a key that must have one.
    pub fn require(&self, section: &str, key: &str) -> Result<&str, Error> {
        self.get(section, key)
            .ok_or_else(|| self.missing(section, key))
    }

    /// Returns the value of a key as a number, which is decimal or starts with `0x`.
    pub fn number(&self, section: &Section, key: &str) -> Result<Option<u64>, Error> {
        let Some(text) = section.get(key) else {
            return Ok(None);
        };
        let number = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        let Ok(number) = number else {
            let section = &section.name;
            return Err(self.invalid(format!("`{key}` in [{section}] is not a number: `{text}`")));
        };
        Ok(Some(number))
    }

    /// Makes the error for a key that this file lacks.
    pub fn missing(&self, section: &str, key: &str) -> Error {
        self.invalid(format!("`{key}` is missing from [{section}]"))
    }

    /// Makes an error that names this file.
    pub fn invalid(&self, problem: String) -> Error {
        Error::Invalid {
            path: self.path.clone(),
            problem,
        }
    }
}

/// Returns the items of a value that is a list with commas.
pub fn list(value: &str) -> impl Iterator<Item = &str> {
    value
        .split(',')
        .map(|item| item.trim().trim_matches('"'))
        .filter(|item| !item.is_empty())
}

/// Removes a comment, which begins with `;` or `#`.
///
/// The mark must start the line or follow a space, so that a file's name may contain it.
fn without_comment(line: &str) -> &str {
    for (at, _) in line.match_indices([';', '#']) {
        let before = &line[..at];
        if before.is_empty() || before.ends_with(char::is_whitespace) {
            return before;
        }
    }
    line
}
