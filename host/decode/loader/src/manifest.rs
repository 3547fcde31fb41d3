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
const MAX_FILE_BYTES: u64 = 1 << 20;

/// A plugin's description, as `spec/manifest.md` defines it. Keys that are not here are ignored, so
/// that later versions can add some.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Manifest {
    format: u32,
    /// The name that `--plugin` takes.
    pub name: String,
    /// The plugin's own version, which is only shown.
    pub version: String,
    /// One line that says what it decodes.
    #[serde(default)]
    pub summary: String,
    abi: u32,
    /// The path of the shared library. In the file it may be relative to the file's folder; reading
    /// makes it absolute.
    pub library: PathBuf,
    /// The types of trace that it decodes, as AUXTRACE_INFO numbers them.
    pub auxtrace_types: Vec<u32>,
    /// Each key with one line of help.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
}

impl Manifest {
    /// Describes a plugin as its table does.
    pub fn of(plugin: Plugin, library: PathBuf) -> Manifest {
        let info = plugin.info();
        let text = |text: Text| text.to_text().into_owned();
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

    /// Returns the text of the file. It fails only if the library's path is not UTF-8.
    pub fn to_toml(&self) -> Result<String, toml::ser::Error> {
        toml::to_string(self)
    }

    pub(crate) fn read(path: &Path) -> Result<Manifest, String> {
        // A link to a manifest finds the library beside the real file.
        let path = path.canonicalize().map_err(|error| error.to_string())?;
        let is_small_file = |file: fs::Metadata| file.is_file() && file.len() <= MAX_FILE_BYTES;
        if !fs::metadata(&path).is_ok_and(is_small_file) {
            return Err("it is not a regular file of at most 1 MiB".into());
        }
        let bytes = fs::read(&path).map_err(|error| error.to_string())?;
        let mut manifest = Manifest::parse(&bytes)?;
        let folder = path.parent().unwrap_or(&path);
        manifest.library = folder.join(&manifest.library);
        Ok(manifest)
    }

    fn parse(bytes: &[u8]) -> Result<Manifest, String> {
        #[derive(Deserialize)]
        struct Versions {
            format: u32,
            abi: Option<u32>,
        }

        let text = &*ptframe_text::decode(bytes);
        let one_line = |error| explain(&error, text);
        // A later format may have other keys, so the versions are looked at first.
        let Versions { format, abi } = toml::from_str(text).map_err(one_line)?;
        if format != FORMAT {
            return Err(format!(
                "it has format {format}, and this ptframe reads format {FORMAT}"
            ));
        }
        if let Some(abi) = abi
            && abi != ABI_VERSION
        {
            return Err(format!(
                "it is for plugin ABI {abi}, and this ptframe has ABI {ABI_VERSION}"
            ));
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

    /// Checks that `plugin` has the name and the types of trace by which it was chosen. The other
    /// keys are only shown, and may lag behind the library.
    pub(crate) fn describes(&self, plugin: Plugin) -> Result<(), String> {
        let info = plugin.info();
        let library = self.library.display();
        if info.name.to_text() != self.name {
            return Err(format!(
                "it names the plugin {}, but {library} is {}",
                self.name,
                info.name.to_text()
            ));
        }
        for &kind in &self.auxtrace_types {
            if !info.auxtrace_types.contains(&kind) {
                return Err(format!(
                    "it lists {}, which {library} does not decode",
                    ptframe_formats::trace_type_name(kind)
                ));
            }
        }
        Ok(())
    }
}

/// Puts an error in the TOML `text` on one line, with its line number if that helps.
fn explain(error: &toml::de::Error, text: &str) -> String {
    let words: Vec<_> = error.message().split_whitespace().collect();
    let message = words.join(" ");
    match error.span() {
        Some(span) if !message.starts_with("missing field") => {
            let before = text.bytes().take(span.start);
            let line = 1 + before.filter(|&byte| byte == b'\n').count();
            format!("line {line}: {message}")
        }
        _ => message.replace("missing field", "it has no"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "format = 1\nname = \"acme\"\nversion = \"2.0\"\nabi = 1\n\
        library = \"libacme.so\"\n\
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
