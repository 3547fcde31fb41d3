//! Where the traced code is.

use anyhow::{Context, Result, ensure};
use ptframe_archive::GuestRecording;
use ptframe_session::{Options, RawImage};
use std::path::{Path, PathBuf};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Code and symbols")]
pub struct FileArguments {
    /// Look for files only under FOLDER
    #[arg(long, value_name = "FOLDER")]
    pub symfs: Option<PathBuf>,
    /// perf's build-id cache [default: ~/.debug]
    #[arg(long = "buildid-dir", value_name = "FOLDER")]
    pub build_id_cache: Option<PathBuf>,
    /// Also look in FOLDER, by build id (an unpacked `perf archive`), by path and by name
    #[arg(long = "search", value_name = "FOLDER")]
    pub extra_folders: Vec<PathBuf>,
    /// Download missing files from the servers in DEBUGINFOD_URLS
    #[arg(long)]
    pub debuginfod: bool,
    /// Place a file's bytes at an address
    #[arg(long = "image", value_name = "FILE[:OFFSET[:SIZE]]@ADDRESS")]
    pub images: Vec<RawImage>,
    /// The traced kernel's image
    #[arg(short = 'k', long, value_name = "FILE")]
    pub vmlinux: Option<PathBuf>,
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
    /// Sideband recorded inside a guest, with the pid that runs the guest and the guest's TSC offset and scale
    #[arg(long, value_name = "FILE[,PID[,OFFSET[,SCALE]]]")]
    pub guest_data: Option<String>,
    /// The Arm exception level of the host's kernel, where the recording does not tell
    #[arg(long, value_name = "1|2", value_parser = super::filter::level)]
    pub host_level: Option<u8>,
    /// Show symbols as they are in the file
    #[arg(long, overrides_with = "demangle")]
    no_demangle: bool,
    #[arg(long, hide = true)]
    demangle: bool,
}

impl FileArguments {
    pub fn session_options(&self) -> Result<Options> {
        self.check_paths()?;
        ensure!(
            self.host_level.is_none_or(|level| level == 1 || level == 2),
            "a host's kernel runs at level 1 or 2"
        );
        let mut finder = ptframe_images::Options::from_environment();
        finder.symfs.clone_from(&self.symfs);
        finder.build_id_cache = self.build_id_cache.clone().or(finder.build_id_cache);
        finder.extra_folders.clone_from(&self.extra_folders);
        if self.debuginfod {
            ensure!(
                finder.allow_downloads(),
                "--debuginfod needs the address of a server in DEBUGINFOD_URLS"
            );
            ensure!(
                finder.debuginfod_cache.is_some(),
                "--debuginfod needs a cache: set DEBUGINFOD_CACHE_PATH or HOME"
            );
        }
        finder.demangle = !self.no_demangle;
        Ok(Options {
            finder,
            vmlinux: self.vmlinux.clone(),
            kallsyms: self.kallsyms.clone(),
            guest_vmlinux: self.guest_vmlinux.clone(),
            guest_kallsyms: self.guest_kallsyms.clone(),
            guest_modules: self.guest_modules.clone(),
            guest_mount: self.guest_mount.clone(),
            guest_code: self.guest_code,
            host_level: self.host_level,
            images: self.images.clone(),
            ..Options::default()
        })
    }

    pub fn guest_recording(&self) -> Result<Option<GuestRecording>> {
        self.guest_data
            .as_deref()
            .map(guest_data)
            .transpose()
            .context("--guest-data")
    }

    /// A mistyped path would otherwise show only as missing code.
    fn check_paths(&self) -> Result<()> {
        for folder in &self.extra_folders {
            let is_folder = folder
                .metadata()
                .with_context(|| format!("--search {}", folder.display()))?
                .is_dir();
            ensure!(
                is_folder,
                "--search {}: not a folder; unpack it first",
                folder.display()
            );
        }
        let named = [
            ("--symfs", &self.symfs),
            ("--vmlinux", &self.vmlinux),
            ("--kallsyms", &self.kallsyms),
            ("--guestvmlinux", &self.guest_vmlinux),
            ("--guestkallsyms", &self.guest_kallsyms),
            ("--guestmodules", &self.guest_modules),
            ("--guestmount", &self.guest_mount),
        ];
        let named = named
            .into_iter()
            .filter_map(|(option, path)| Some((option, path.as_deref()?)));
        for (option, path) in named.chain(
            self.images
                .iter()
                .map(|image| ("--image", image.path.as_path())),
        ) {
            // perf looks for a kernel's image under --symfs.
            let under_symfs =
                |symfs: &Path| symfs.join(path.strip_prefix("/").unwrap_or(path)).exists();
            if !self.symfs.as_deref().is_some_and(under_symfs) {
                path.metadata()
                    .with_context(|| format!("{option} {}", path.display()))?;
            }
        }
        Ok(())
    }
}

/// The fields are those of `perf inject --guest-data`.
fn guest_data(text: &str) -> Result<GuestRecording> {
    let mut fields = text.split(',').map(str::trim);
    let path = fields.next().unwrap_or_default();
    let mut guest = GuestRecording {
        path: path.into(),
        pid: None,
        tsc_offset: None,
        tsc_scale: 1.0,
    };
    guest.pid = fields
        .next()
        .filter(|pid| !pid.is_empty())
        .map(str::parse)
        .transpose()
        .context("the pid")?;
    if let Some(offset) = fields.next().filter(|offset| !offset.is_empty()) {
        let parsed = offset
            .strip_prefix("0x")
            .map_or_else(|| offset.parse(), |digits| i128::from_str_radix(digits, 16));
        guest.tsc_offset = Some(parsed.context("the TSC offset")? as u64);
    }
    guest.tsc_scale = fields
        .next()
        .map_or(Ok(1.0), str::parse)
        .context("the TSC scale")?;
    ensure!(
        guest.tsc_scale > 0.0 && fields.next().is_none(),
        "expected FILE[,PID[,OFFSET[,SCALE]]] with a positive scale"
    );
    Ok(guest)
}
