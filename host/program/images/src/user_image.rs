//! The images of user-space mappings, and of files that the user places by hand.

use std::path::Path;

use crate::build_id::BuildId;
use crate::contents::Contents;
use crate::file::LoadedFile;
use crate::find::Finder;
use crate::image::Image;
use crate::jit::perf_map;
use crate::missing::Missing;
use crate::paths::is_anonymous;

impl Finder {
    /// The image that a user-space mapping names: a path, `[vdso]`, anonymous memory, or
    /// `/tmp/perf-PID.map`.
    pub fn image(&self, name: &str, build_id: Option<BuildId>) -> Image {
        let finder = self.clone();
        let path = name.to_owned();
        Image::lazy(self, name, build_id, move || {
            if is_anonymous(&path) {
                Contents::new(Err(Missing::anonymous()))
            } else if perf_map::is_perf_map(&path) {
                perf_map::open(&finder, &path)
            } else {
                Contents::new(finder.find_binary(&path, build_id))
            }
        })
    }

    /// The file at exactly `path`, whatever it holds. It has symbols if it is an ELF file.
    pub fn raw_image(&self, path: &Path) -> Result<Image, Missing> {
        let file =
            LoadedFile::open(&self.opener, path).map_err(|reason| Missing::at(path, reason))?;
        let name = self.shown_name(path);
        Ok(Image::ready(self, &name, Contents::new(Ok(file))))
    }
}
