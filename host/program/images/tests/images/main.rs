//! Tests of the public interface, on files that are written here or built with the C compiler.

mod compiled;
mod elf_writer;
mod finding;
mod jit;
mod kernel_memory;
mod kernels;
mod mapped_files;
mod modules;
mod mutation;
mod symbols;

use std::path::{Path, PathBuf};

use ptframe_images::{Finder, Image, Kernel, Options};

/// A folder that is removed with its value.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Sees this folder as the traced machine's root, and nothing else of this machine.
    fn finder(&self) -> Finder {
        Finder::new(Options {
            symfs: Some(self.path("")),
            ..Options::default()
        })
    }
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// `name+offset`, or `?`.
fn name_at(image: &Image, offset: u64) -> String {
    image.symbol(offset).map_or("?".into(), |symbol| {
        format!("{}+{:x}", symbol.name(), offset - symbol.start)
    })
}

fn in_memory(file: Vec<u8>) -> Image {
    Finder::new(Options {
        memory_files: vec![("/file".into(), file.leak())],
        ..Options::default()
    })
    .image("/file", None)
}

/// `text` in each encoding that has a byte-order mark: UTF-8, UTF-16LE and UTF-16BE.
fn with_byte_order_marks(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{feff}{text}");
    let little_endian = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big_endian = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    [marked.into(), little_endian, big_endian]
}

fn xz(content: &[u8]) -> Vec<u8> {
    let mut writer =
        lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    std::io::Write::write_all(&mut writer, content).unwrap();
    writer.finish().unwrap()
}

#[test]
fn everything_can_be_shared_between_threads() {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Finder, Image, Kernel, ptframe_images::Jitdump)>();
}
