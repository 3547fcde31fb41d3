//! The TOML file that describes a plugin, so that it can be listed and chosen without being opened.

use ptframe_sdk::Text;
use ptframe_sdk::abi::ABI_VERSION;
use ptframe_sdk::driver::{NAME_RULE, Plugin, is_name};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The version of the manifest's own format.
const FORMAT: u32 = 1;
const LARGEST_FILE: u64 = 1 << 20;

/// Keys that are not here are ignored, so that later versions can add some.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Manifest {
    format: u32,
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub summary: String,
    abi: u32,
    /// Absolute after [`Manifest::read`]. In the file it may be relative to the file's folder.
    pub library: PathBuf,
    pub auxtrace_types: Vec<u32>,
    /// Each key with one line of help.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
}

impl Manifest {
    /// What a plugin's table says.
    pub fn of(plugin: Plugin, library: PathBuf) -> Manifest {
        let (info, text) = (plugin.info(), |text: Text| text.to_text().into_owned());
        Manifest {
            format: FORMAT,
            name: text(info.name),
            version: text(info.version),
            summary: text(info.summary),
            abi: ABI_VERSION,
            library,
            auxtrace_types: info.auxtrace_types.to_vec(),
            options: info
                .options
                .iter()
                .map(|option| (text(option.key), text(option.value)))
                .collect(),
        }
    }

    /// Fails only if the library's path is not UTF-8.
    pub fn to_toml(&self) -> Result<String, toml::ser::Error> {
        toml::to_string(self)
    }

    pub(crate) fn read(path: &Path) -> Result<Manifest, String> {
        // A link to a manifest finds the library beside the real file.
        let path = path.canonicalize().map_err(|error| error.to_string())?;
        if !fs::metadata(&path).is_ok_and(|about| about.is_file() && about.len() <= LARGEST_FILE) {
            return Err("it is not a regular file of at most 1 MiB".into());
        }

        let manifest = Manifest::parse(&fs::read(&path).map_err(|error| error.to_string())?)?;
        Ok(Manifest {
            library: path.parent().unwrap_or(&path).join(&manifest.library),
            ..manifest
        })
    }

    fn parse(bytes: &[u8]) -> Result<Manifest, String> {
        #[derive(Deserialize)]
        struct Versions {
            format: u32,
            abi: Option<u32>,
        }

        let text = &*ptframe_text::decode(bytes);
        let one_line = |error: toml::de::Error| {
            let message = error
                .message()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ");
            match error
                .span()
                .filter(|_| !message.starts_with("missing field"))
            {
                Some(span) => format!(
                    "line {}: {message}",
                    1 + text
                        .bytes()
                        .take(span.start)
                        .filter(|&byte| byte == b'\n')
                        .count()
                ),
                None => message.replace("missing field", "it has no"),
            }
        };
        // A later format may have other keys, so the versions are looked at first.
        match toml::from_str(text).map_err(one_line)? {
            Versions { format, .. } if format != FORMAT => {
                return Err(format!(
                    "it has format {format}, and this ptframe reads format {FORMAT}"
                ));
            }
            Versions { abi: Some(abi), .. } if abi != ABI_VERSION => {
                return Err(format!(
                    "it is for plugin ABI {abi}, and this ptframe has ABI {ABI_VERSION}"
                ));
            }
            _ => {}
        }
        let manifest: Manifest = toml::from_str(text).map_err(one_line)?;
        if !is_name(&manifest.name) {
            return Err(format!(
                "its name {:?} is not made of {NAME_RULE}",
                manifest.name
            ));
        }
        Ok(manifest)
    }

    /// Checks what a plugin is chosen by. The rest is only shown, and may lag behind the library.
    pub(crate) fn describes(&self, plugin: Plugin) -> Result<(), String> {
        let (info, library) = (plugin.info(), self.library.display());
        if info.name.to_text() != self.name {
            return Err(format!(
                "it names the plugin {}, but {library} is {}",
                self.name,
                info.name.to_text()
            ));
        }
        match self
            .auxtrace_types
            .iter()
            .find(|kind| !info.auxtrace_types.contains(kind))
        {
            Some(kind) => Err(format!(
                "it lists {}, which {library} does not decode",
                ptframe_formats::trace_type_name(*kind)
            )),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "format = 1\nname = \"acme\"\nversion = \"2.0\"\nabi = 1\nlibrary = \"libacme.so\"\n\
                        auxtrace-types = [0x8000_0001]\n[options]\nmode = \"fast or slow\"\n";

    fn problem(from: &str, to: &str) -> String {
        Manifest::parse(GOOD.replace(from, to).as_bytes()).unwrap_err()
    }

    #[test]
    fn line_ends_a_byte_order_mark_and_later_keys_change_nothing() {
        let plain = Manifest::parse(GOOD.as_bytes()).unwrap();
        assert_eq!(
            (&*plain.auxtrace_types, &*plain.options["mode"]),
            (&[0x8000_0001][..], "fast or slow")
        );
        let saved_elsewhere = format!("\u{feff}homepage = \"none\"\n{GOOD}").replace('\n', "\r\n");
        assert_eq!(Manifest::parse(saved_elsewhere.as_bytes()).unwrap(), plain);
        let utf_16: Vec<u8> = saved_elsewhere
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(Manifest::parse(&utf_16).unwrap(), plain);
        assert_eq!(
            Manifest::parse(plain.to_toml().unwrap().as_bytes()).unwrap(),
            plain
        );
    }

    #[test]
    fn each_fault_is_named() {
        assert_eq!(
            problem("format = 1\nname", "format = 2\ntitle"),
            "it has format 2, and this ptframe reads format 1"
        );
        assert_eq!(
            problem("abi = 1", "abi = 2"),
            "it is for plugin ABI 2, and this ptframe has ABI 1"
        );
        assert_eq!(problem("library", "libary"), "it has no `library`");
        assert!(problem("0x8000_0001", "-1").starts_with("line 6: invalid value"));
        assert!(problem("\"2.0\"", "\"2.0").starts_with("line 3: "));
        assert!(problem("\"acme\"", "\"../acme\"").starts_with("its name \"../acme\" is not"));
    }
}
