//! What the fuzz targets share.

pub mod coresight;
pub mod decoder;
pub mod riscv;
pub mod x86;

use ptframe_images::{Finder, Image, Options};
use std::fs;
use std::path::{Path, PathBuf};

/// Writes the first inputs of the calling target to its corpus.
#[macro_export]
macro_rules! seed {
    ($inputs:expr) => {
        $crate::write_seeds(env!("CARGO_BIN_NAME"), $inputs)
    };
}

pub fn write_seeds(target: &str, inputs: impl IntoIterator<Item = Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("corpus")
        .join(target);
    for (number, input) in inputs.into_iter().enumerate() {
        write(&corpus.join(format!("seed-{number}")), &input);
    }
}

/// A folder of this process, for parsers that read files. It stands for the traced machine's root.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("target/roots/{}", std::process::id()))
}

pub fn write(path: &Path, content: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Separates the files in an input that holds several.
pub const NEXT_FILE: u8 = 0x1c;

pub fn write_files(names: &[&str], input: &[u8]) {
    let mut contents = input.splitn(names.len(), |&byte| byte == NEXT_FILE);
    names
        .iter()
        .for_each(|name| write(&root().join(name), contents.next().unwrap_or_default()));
}

/// Searches [`root`] and nothing else of this machine.
pub fn finder_options() -> Options {
    Options {
        symfs: Some(root()),
        ..Options::default()
    }
}

pub fn finder() -> Finder {
    Finder::new(finder_options())
}

/// Asks an image for everything, and checks that the answers agree.
pub fn read_image(image: &Image) {
    _ = image.bytes();
    for offset in image
        .symbols()
        .iter()
        .flat_map(|symbol| [symbol.start, symbol.end])
        .chain([0, u64::MAX - 1])
    {
        let (span, symbol) = image.symbols().find_span(offset);
        assert!(span.contains(&offset) || offset == u64::MAX);
        assert!(
            symbol.is_none_or(|it| it.start <= offset
                && offset <= it.end
                && !it.name().contains('\0'))
        );
        image.source_line_text(offset, false);
    }
}
