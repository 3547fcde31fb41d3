//! The images of user-space mappings, and of files that the user places by hand.

use std::path::Path;

use crate::build_id::BuildId;
use crate::contents::Contents;
use crate::file::LoadedFile;
use crate::find::{Finder, MappedFile};
use crate::image::Image;
use crate::jit::perf_map;
use crate::missing::Missing;
use crate::paths::is_anonymous;

impl Finder {
    /// The image of a file of which only the name and perhaps the build id are known.
    pub fn image(&self, name: &str, build_id: Option<BuildId>) -> Image {
        self.mapped_image(MappedFile {
            path: name.into(),
            build_ids: build_id.into_iter().collect(),
            ..MappedFile::default()
        })
    }

    /// The image that a user-space mapping names: a path, `[vdso]`, anonymous memory, or
    /// `/tmp/perf-PID.map`.
    pub fn mapped_image(&self, mapped: MappedFile) -> Image {
        let finder = self.for_mapping(mapped.pid, &mapped.path);
        let name = mapped.name().into_owned();
        Image::lazy(&finder.clone(), &name, mapped.build_id(), move || {
            let name = mapped.name();
            if is_anonymous(&name) {
                Contents::new(Err(Missing::anonymous()))
            } else if perf_map::is_perf_map(&name) {
                perf_map::open(&finder, &name)
            } else {
                finder.open_binary(&mapped)
            }
        })
    }

    fn open_binary(&self, mapped: &MappedFile) -> Contents {
        let mut traced_inode = None;
        let code = match self.find_by_inode(mapped) {
            Some(file) => {
                if mapped.shares_path {
                    traced_inode = mapped.inode;
                }
                Ok(file)
            }
            None => self.find_binary(mapped),
        };
        let mut damage = None;
        if let Ok(file) = &code {
            file.warn_if_truncated(&self.opener);
            damage = file.truncation();
        }
        Contents {
            damage,
            traced_inode,
            ..Contents::new(code)
        }
    }

    /// The file at exactly `path`, whatever it holds. It has symbols if it is an ELF file.
    pub fn raw_image(&self, path: &Path) -> Result<Image, Missing> {
        let file =
            LoadedFile::open(&self.opener, path).map_err(|reason| Missing::at(path, reason))?;
        let name = self.shown_name(path);
        Ok(Image::ready(self, &name, Contents::new(Ok(file))))
    }
}
