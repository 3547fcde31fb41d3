//! Ini files as people save them. Names of sections and keys match in any letter case.

use std::path::PathBuf;

use crate::Error;

pub struct Ini {
    path: PathBuf,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub name: String,
    entries: Vec<(String, String)>,
}

impl Section {
    /// The last value that is given for `key`, unless it is empty.
    pub fn get(&self, key: &str) -> Option<&str> {
        let (_, value) = self
            .entries
            .iter()
            .rfind(|(name, _)| name.eq_ignore_ascii_case(key))?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }
}

impl Ini {
    pub fn parse(path: PathBuf, bytes: &[u8]) -> Result<Ini, Error> {
        let mut ini = Ini {
            path,
            sections: Vec::new(),
        };
        let text = ptframe_text::decode(bytes).replace("\r\n", "\n");
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            let line = without_comment(line).trim();
            if let Some(name) = line
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']'))
            {
                ini.sections.push(Section {
                    name: name.trim().to_owned(),
                    entries: Vec::new(),
                });
            } else if let (Some((key, value)), Some(section)) =
                (line.split_once('='), ini.sections.last_mut())
            {
                section.entries.push((
                    key.trim().to_owned(),
                    value.trim().trim_matches('"').to_owned(),
                ));
            } else if !line.is_empty() {
                return Err(ini.invalid(format!(
                    "line {number} is neither a [section] nor a KEY=VALUE inside one"
                )));
            }
        }
        Ok(ini)
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Section> {
        self.sections
            .iter()
            .filter(move |section| section.name.eq_ignore_ascii_case(name))
    }

    pub fn entries(&self, section: &str) -> impl Iterator<Item = (&str, &str)> {
        self.named(section)
            .flat_map(|section| &section.entries)
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn get(&self, section: &str, key: &str) -> Option<&str> {
        self.named(section)
            .filter_map(|section| section.get(key))
            .last()
    }

    pub fn require(&self, section: &str, key: &str) -> Result<&str, Error> {
        self.get(section, key)
            .ok_or_else(|| self.missing(section, key))
    }

    pub fn number(&self, section: &Section, key: &str) -> Result<Option<u64>, Error> {
        let Some(text) = section.get(key) else {
            return Ok(None);
        };
        let number = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        number.map(Some).map_err(|_| {
            self.invalid(format!(
                "`{key}` in [{}] is not a number: `{text}`",
                section.name
            ))
        })
    }

    pub fn missing(&self, section: &str, key: &str) -> Error {
        self.invalid(format!("`{key}` is missing from [{section}]"))
    }

    pub fn invalid(&self, problem: String) -> Error {
        Error::Invalid {
            path: self.path.clone(),
            problem,
        }
    }
}

/// The items of a value with commas.
pub fn list(value: &str) -> impl Iterator<Item = &str> {
    value
        .split(',')
        .map(|item| item.trim().trim_matches('"'))
        .filter(|item| !item.is_empty())
}

/// A comment starts a line or follows a space, so that file names may hold its marks.
fn without_comment(line: &str) -> &str {
    let starts_comment = |at: &usize| {
        line[..*at]
            .chars()
            .next_back()
            .is_none_or(char::is_whitespace)
    };
    line.match_indices([';', '#'])
        .map(|(at, _)| at)
        .find(starts_comment)
        .map_or(line, |at| &line[..at])
}
