//! Where the traced code is.

use anyhow::{Context, Result};
use ptframe::{Options, PlacedImage};
use std::path::PathBuf;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Code and symbols")]
pub struct FileArguments {
    /// Look for binaries only under FOLDER, and for sources first there
    #[arg(long, value_name = "FOLDER")]
    pub symfs: Option<PathBuf>,
    /// perf's build-id cache [default: ~/.debug]
    #[arg(long = "buildid-dir", value_name = "FOLDER")]
    pub build_id_cache: Option<PathBuf>,
    /// Also look in FOLDER, by build id (an unpacked `perf archive`), by path and by name
    #[arg(long = "search", value_name = "FOLDER")]
    pub extra_folders: Vec<PathBuf>,
    /// Find the sources that were compiled in the folder OLD in the folder NEW
    #[arg(long, value_name = "OLD=NEW", value_parser = old_and_new)]
    source_map: Vec<(PathBuf, PathBuf)>,
    /// Download missing files from the servers in DEBUGINFOD_URLS
    #[arg(long)]
    pub debuginfod: bool,
    /// Place an ELF file's segments where they are linked, or any file's bytes at an address
    #[arg(long = "image", value_name = "FILE[[:OFFSET[:SIZE]]@ADDRESS]")]
    pub images: Vec<PlacedImage>,
    /// The traced kernel's image
    #[arg(short = 'k', long, value_name = "FILE")]
    pub vmlinux: Option<PathBuf>,
    /// Whether the command needs `vmlinux` for its addresses, and the code that really ran.
    #[arg(skip)]
    pub prefers_kcore: bool,
    /// A copy of the traced kernel's /proc/kallsyms
    #[arg(long, value_name = "FILE")]
    pub kallsyms: Option<PathBuf>,
    /// A guest's kernel image
    #[arg(long = "guestvmlinux", value_name = "FILE")]
    pub guest_vmlinux: Option<PathBuf>,
    /// A copy of a guest's /proc/kallsyms
    #[arg(long = "guestkallsyms", value_name = "FILE")]
    pub guest_kallsyms: Option<PathBuf>,
    /// A copy of a guest's /proc/modules
    #[arg(long = "guestmodules", value_name = "FILE")]
    pub guest_modules: Option<PathBuf>,
    /// A folder that holds each guest's root, named by the pid of the process that runs the guest
    #[arg(long = "guestmount", value_name = "FOLDER")]
    pub guest_mount: Option<PathBuf>,
    /// Find a guest's code in the process that runs the guest
    #[arg(long)]
    pub guest_code: bool,
    /// Sideband recorded inside a guest, with the pid that runs the guest and the guest's TSC
    /// offset and scale
    #[arg(long, value_name = "FILE[,PID[,OFFSET[,SCALE]]]")]
    pub guest_data: Option<String>,
    /// The Arm exception level of the host's kernel, where the recording does not tell
    #[arg(long, value_name = "1|2", value_parser = super::selection::level)]
    pub host_level: Option<u8>,
    /// Show symbols as they are in the file
    #[arg(long, overrides_with = "demangle")]
    no_demangle: bool,
    #[arg(long, hide = true)]
    demangle: bool,
}

fn old_and_new(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    let (old, new) = text.split_once('=').ok_or("expected OLD=NEW")?;
    Ok((old.into(), new.into()))
}

impl FileArguments {
    /// Returns the library's options. Those that are not about files keep their defaults.
    pub fn to_options(&self) -> Result<Options> {
        let mut options = Options::default();
        options.symfs = self.symfs.clone();
        options.build_id_cache = self.build_id_cache.clone();
        options.search = self.extra_folders.clone();
        options.source_map = self.source_map.clone();
        options.debuginfod = self.debuginfod;
        options.images = self.images.clone();
        options.vmlinux = self.vmlinux.clone();
        options.prefer_kcore = self.prefers_kcore;
        options.kallsyms = self.kallsyms.clone();
        options.guest_vmlinux = self.guest_vmlinux.clone();
        options.guest_kallsyms = self.guest_kallsyms.clone();
        options.guest_modules = self.guest_modules.clone();
        options.guest_mount = self.guest_mount.clone();
        options.guest_code = self.guest_code;
        if let Some(text) = &self.guest_data {
            options.guest_data = Some(text.parse().context("--guest-data")?);
        }
        options.host_level = self.host_level;
        options.no_demangle = self.no_demangle;
        Ok(options)
    }
}
