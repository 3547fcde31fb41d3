//! `ptframe.toml`, which says what each file of an archive is. `docs/archives.md` has its keys.

use crate::error::{Error, Result};
use crate::names::MANIFEST;
use ptframe_inputs::Kind;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fs;
use std::path::{Path, PathBuf};

/// The version of the format, as long as an archive has no sources.
pub const FIRST_VERSION: i64 = 1;
/// The version that has `[[sources]]`. It is written only for those, so that older releases read
/// all other archives.
pub const VERSION: i64 = 2;
/// The limit on a manifest's size. Each file takes about 300 bytes of it, and `perf inject --jit`
/// makes a file for each function.
const MAX_BYTES: u64 = 256 << 20;

/// The whole file.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub version: i64,
    pub recording: Recording,
    #[serde(default, skip_serializing_if = "is_default")]
    pub plugin: Plugin,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kernel: Kernel,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub placements: Vec<Placement>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guests: Vec<Guest>,
    pub guest_data: Option<GuestData>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
}

/// `[[sources]]`: the copy of a source file, under the name that the debug information has for it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub name: String,
    pub file: InnerPath,
}

/// `[recording]`: the trace itself, and the options that say how to read it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    pub kind: Kind,
    pub file: InnerPath,
    pub buffer: Option<String>,
    pub host_level: Option<u8>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub guest_code: bool,
}

/// `[plugin]`: the decoder and its settings.
#[derive(Serialize, Deserialize, Default, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Plugin {
    pub name: Option<String>,
    /// `KEY=VALUE`, in order, as a key may be given more than once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

/// `[kernel]`: the files of the host's kernel, or of a guest's.
#[derive(Serialize, Deserialize, Default, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Kernel {
    pub vmlinux: Option<InnerPath>,
    pub kallsyms: Option<InnerPath>,
    pub modules: Option<InnerPath>,
}

/// `[[images]]`: the copy of a binary, under the name that the recording has for it.
#[derive(Serialize, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Image {
    pub name: String,
    pub guest: Option<i32>,
    /// The build id, for people to read. The file's own id is what is checked.
    pub build_id: Option<String>,
    /// The inode on the traced machine, where only that tells several files of one name apart.
    pub inode: Option<Number>,
    pub file: InnerPath,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub debug_files: Vec<InnerPath>,
}

/// `[[placements]]`: a file at an address, as with `--image`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Placement {
    pub file: InnerPath,
    /// Without it, the file is an ELF file that is placed by its segments.
    pub address: Option<Number>,
    pub offset: Option<Number>,
    pub size: Option<Number>,
    pub cpu: Option<u32>,
    pub levels: Option<u8>,
    pub security_states: Option<u8>,
}

/// `[[guests]]`: a guest, known by the host's process that runs it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Guest {
    pub pid: i32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kernel: Kernel,
}

/// `[guest_data]`: sideband that was recorded in a guest, as with `--guest-data`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GuestData {
    pub file: InnerPath,
    pub pid: Option<i32>,
    pub tsc_offset: Option<Number>,
    pub tsc_scale: Option<f64>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A path that is relative to the archive's folder, and does not lead out of it.
#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(try_from = "String")]
pub struct InnerPath(pub String);

impl InnerPath {
    /// Returns the path on this machine, for the archive in `folder`.
    pub fn under(&self, folder: &Path) -> PathBuf {
        folder.join(&self.0)
    }
}

impl TryFrom<String> for InnerPath {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        let path = text.trim().replace('\\', "/");
        if path.is_empty() || path.starts_with('/') || path.split('/').any(|part| part == "..") {
            return Err(format!("`{text}` is not a path inside the archive"));
        }
        Ok(InnerPath(path))
    }
}

/// A 64-bit number. It is written as a string, because TOML's integers are too small for a kernel's
/// addresses.
#[derive(Clone, Copy, PartialEq)]
pub struct Number(pub u64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_str(&format!("{:#x}", self.0))
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let number = match toml::Value::deserialize(deserializer)? {
            toml::Value::Integer(number) => number.try_into().ok(),
            toml::Value::String(text) => {
                let text = text.trim().to_ascii_lowercase();
                match text.strip_prefix("0x") {
                    Some(digits) => u64::from_str_radix(digits, 16).ok(),
                    None => text.parse().ok(),
                }
            }
            _ => None,
        };
        number
            .map(Number)
            .ok_or_else(|| D::Error::custom("expected a decimal or 0x number of 64 bits"))
    }
}

impl Manifest {
    /// Reads and checks the manifest of the archive in `folder`.
    pub fn read(folder: &Path) -> Result<Manifest> {
        let path = folder.join(MANIFEST);
        let metadata = path.metadata().map_err(Error::io("read", &path))?;
        let parsed = if !metadata.is_file() {
            Err("it is not a regular file".into())
        } else if metadata.len() > MAX_BYTES {
            Err(format!("it is larger than {} MiB", MAX_BYTES >> 20))
        } else {
            Self::parse(&fs::read(&path).map_err(Error::io("read", &path))?)
        };
        parsed.map_err(|problem| Error::Invalid { path, problem })
    }

    fn parse(bytes: &[u8]) -> std::result::Result<Manifest, String> {
        let text = &*ptframe_text::decode(bytes);
        if text.contains('\0') {
            return Err("it is not text; save it as UTF-8".into());
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let explain = |error: toml::de::Error| {
            let before = error
                .span()
                .and_then(|span| text.get(..span.start))
                .unwrap_or_default();
            format!(
                "line {}: {}",
                before.matches('\n').count() + 1,
                error.message()
            )
        };
        // A newer version may have any other keys, so it is refused before they are.
        let table: toml::Table = toml::from_str(&text).map_err(explain)?;
        match table.get("version").and_then(toml::Value::as_integer) {
            Some(FIRST_VERSION..=VERSION) => {}
            Some(newer) if newer > VERSION => {
                return Err(format!(
                    "it has version {newer}, and this ptframe reads up to version {VERSION}; \
                     upgrade ptframe"
                ));
            }
            _ => return Err(format!("it must start with `version = {FIRST_VERSION}`")),
        }
        let manifest: Manifest = toml::from_str(&text).map_err(explain)?;
        manifest.check()?;
        Ok(manifest)
    }

    /// Checks what the types of the fields do not.
    fn check(&self) -> std::result::Result<(), String> {
        let is_plain = |name: &str| {
            name.chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
        };
        if let Some(name) = self.plugin.name.as_ref().filter(|name| !is_plain(name)) {
            return Err(format!(
                "`{name}` is not a plugin's name; an archive cannot name a library to load"
            ));
        }
        if let Some(option) = self
            .plugin
            .options
            .iter()
            .find(|option| !option.contains('='))
        {
            return Err(format!("the plugin's option `{option}` is not KEY=VALUE"));
        }
        if self
            .recording
            .host_level
            .is_some_and(|level| level != 1 && level != 2)
        {
            return Err("host_level must be 1 or 2".into());
        }
        Ok(())
    }

    /// Writes the manifest of the archive in `folder`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(MANIFEST);
        let text = self
            .check()
            .and_then(|()| toml::to_string(self).map_err(|error| error.to_string()));
        let text = text.map_err(|problem| Error::Invalid {
            path: MANIFEST.into(),
            problem,
        })?;
        fs::write(&path, text).map_err(Error::io("write", Path::new(MANIFEST)))
    }
}
