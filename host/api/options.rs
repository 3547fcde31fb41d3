//! How to open a recording.

use crate::error::{Error, ErrorKind, OfKind};
use anyhow::{Context, Result, ensure};
use ptframe_inputs::{GuestRecording, Inputs, Kind};
use ptframe_session::RawImage;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// Above any machine's cores. More threads would only use memory.
const MAX_JOBS: usize = 1024;

/// How to open a recording, and where its code is. Each field is an option of the command.
///
/// ```
/// let mut options = ptframe::Options::default();
/// options.symfs = Some("/mnt/target".into());
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The decoder's name, or the path of its library or manifest. By default it is the one for the
    /// recording's trace, whether installed or built in.
    pub plugin: Option<String>,
    /// The plugin's settings, as keys and values.
    pub plugin_options: Vec<(String, String)>,
    /// The file is trace without perf's records. That needs a `plugin`, and `images` for the code.
    pub raw: bool,
    /// With `raw`, the files of further CPUs. The first file is then that of CPU 0.
    pub more_raw_files: Vec<PathBuf>,
    /// The one buffer of an Arm snapshot to decode. By default all are.
    pub buffer: Option<String>,
    /// The number of threads that decode. By default there is one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// A folder that stands for the traced machine's root. Files are then looked for only there.
    pub symfs: Option<PathBuf>,
    /// perf's build-id cache. By default it is `~/.debug`.
    pub build_id_cache: Option<PathBuf>,
    /// More folders in which files are looked for, by build id, by path and by name.
    pub search: Vec<PathBuf>,
    /// Folders that the debug information names, each with the folder that has those sources now.
    pub source_map: Vec<(PathBuf, PathBuf)>,
    /// Download missing files from the servers in `DEBUGINFOD_URLS`.
    pub debuginfod: bool,
    /// Code that the recording does not map.
    pub images: Vec<PlacedImage>,
    /// The traced kernel's image.
    pub vmlinux: Option<PathBuf>,
    /// Read the kernel's code from the recording's own kcore, if it has one, even if `vmlinux` is
    /// set. That is the code that ran.
    pub prefer_kcore: bool,
    /// A copy of the traced kernel's `/proc/kallsyms`.
    pub kallsyms: Option<PathBuf>,
    /// A guest's kernel image.
    pub guest_vmlinux: Option<PathBuf>,
    /// A copy of a guest's `/proc/kallsyms`.
    pub guest_kallsyms: Option<PathBuf>,
    /// A copy of a guest's `/proc/modules`.
    pub guest_modules: Option<PathBuf>,
    /// A folder that holds each guest's root, named by the pid of the process that runs the guest.
    pub guest_mount: Option<PathBuf>,
    /// Find a guest's code in the process that runs the guest.
    pub guest_code: bool,
    /// Sideband that was recorded inside a guest.
    pub guest_data: Option<GuestData>,
    /// The Arm exception level of the host's kernel, 1 or 2, where the recording does not tell.
    pub host_level: Option<u8>,
    /// Take the trace's timestamps for the kernel's counter, where the recording does not say that
    /// they are. It is perf's `--itrace=T`.
    pub trust_timestamps: bool,
    /// Give symbols as they are in the file.
    pub no_demangle: bool,
    /// With the same cache, the traces of many recordings read each binary's tables only once.
    pub binary_cache: Option<BinaryCache>,
}

/// The symbols and the DWARF of binaries, by their build ids. Its clones are the same cache, and it
/// holds what was read until the last of them is dropped.
#[derive(Clone, Debug, Default)]
pub struct BinaryCache(ptframe_images::SharedTables);

/// A file, or a part of one, at an address of the traced machine.
///
/// It parses from the text of `--image`: `FILE[:OFFSET[:SIZE]]@ADDRESS`, or just the path of an
/// ELF file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlacedImage(Place);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    Address(RawImage),
    Segments(PathBuf),
}

impl PlacedImage {
    /// The whole file, with its first byte at `address`.
    pub fn new(path: impl Into<PathBuf>, address: u64) -> PlacedImage {
        PlacedImage(Place::Address(RawImage::new(path, address)))
    }

    /// The loadable segments of an ELF file, each at the address that it is linked at.
    pub fn elf(path: impl Into<PathBuf>) -> PlacedImage {
        PlacedImage(Place::Segments(path.into()))
    }

    fn path(&self) -> &Path {
        match &self.0 {
            Place::Address(image) => &image.path,
            Place::Segments(path) => path,
        }
    }

    fn parts(&self) -> Result<Vec<RawImage>> {
        match &self.0 {
            Place::Address(image) => Ok(vec![image.clone()]),
            Place::Segments(path) => RawImage::of_segments(path).context("--image"),
        }
    }
}

impl FromStr for PlacedImage {
    type Err = Error;

    fn from_str(text: &str) -> crate::error::Result<PlacedImage> {
        let placed = text.parse().map(Place::Address);
        // The name of a file may hold an `@` too.
        let has_no_address = !text.contains('@') || Path::new(text).is_file();
        if placed.is_err() && has_no_address && !text.trim().is_empty() {
            return Ok(PlacedImage::elf(text));
        }
        placed.map(PlacedImage).of_kind(ErrorKind::Options)
    }
}

/// A perf.data of sideband that was recorded inside a guest while the host traced it.
///
/// It parses from the text of `--guest-data`: `FILE[,PID[,OFFSET[,SCALE]]]`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GuestData {
    /// The guest's recording.
    pub path: PathBuf,
    /// The host's process that runs the guest. By default it is found by the names of its threads.
    pub pid: Option<i32>,
    /// What the guest's clock adds to the host's. By default it is found in the trace.
    pub clock_offset: Option<u64>,
    /// What the host's clock is multiplied by first.
    pub clock_scale: f64,
}

impl GuestData {
    /// A guest's recording, with all else left to be found.
    pub fn new(path: impl Into<PathBuf>) -> GuestData {
        GuestData {
            path: path.into(),
            pid: None,
            clock_offset: None,
            clock_scale: 1.0,
        }
    }

    fn parse(text: &str) -> Result<GuestData> {
        let mut fields = text.split(',').map(str::trim);
        let mut guest = GuestData::new(fields.next().unwrap_or_default());
        if let Some(pid) = fields.next().filter(|pid| !pid.is_empty()) {
            guest.pid = Some(pid.parse().context("the pid")?);
        }
        if let Some(offset) = fields.next().filter(|offset| !offset.is_empty()) {
            let parsed = match offset.strip_prefix("0x") {
                Some(digits) => i128::from_str_radix(digits, 16),
                None => offset.parse(),
            };
            guest.clock_offset = Some(parsed.context("the TSC offset")? as u64);
        }
        if let Some(scale) = fields.next() {
            guest.clock_scale = scale.parse().context("the TSC scale")?;
        }
        ensure!(
            guest.clock_scale > 0.0 && fields.next().is_none(),
            "expected FILE[,PID[,OFFSET[,SCALE]]] with a positive scale"
        );
        Ok(guest)
    }
}

impl FromStr for GuestData {
    type Err = Error;

    fn from_str(text: &str) -> crate::error::Result<GuestData> {
        GuestData::parse(text).of_kind(ErrorKind::Options)
    }
}

impl Options {
    pub(crate) fn job_count(&self) -> usize {
        let jobs = self
            .jobs
            .or_else(|| std::thread::available_parallelism().ok());
        jobs.map_or(1, usize::from).min(MAX_JOBS)
    }

    /// Checks the options, and joins them to a recording's path.
    pub(crate) fn inputs(&self, path: &Path) -> Result<Inputs> {
        self.check_paths()?;
        ensure!(
            matches!(self.host_level, None | Some(1 | 2)),
            "a host's kernel runs at level 1 or 2"
        );
        let mut images = Vec::new();
        for image in &self.images {
            images.extend(image.parts()?);
        }
        let session = ptframe_session::Options {
            finder: self.finder()?,
            vmlinux: self.vmlinux.clone(),
            prefers_kcore: self.prefer_kcore,
            kallsyms: self.kallsyms.clone(),
            guest_vmlinux: self.guest_vmlinux.clone(),
            guest_kallsyms: self.guest_kallsyms.clone(),
            guest_modules: self.guest_modules.clone(),
            guest_mount: self.guest_mount.clone(),
            guest_code: self.guest_code,
            host_level: self.host_level,
            images,
            ..ptframe_session::Options::default()
        };
        let mut inputs = Inputs::new(path, session);
        inputs.buffer.clone_from(&self.buffer);
        inputs.plugin_options.clone_from(&self.plugin_options);
        if self.raw {
            inputs.kind = Kind::Raw;
            inputs.more_raw_files.clone_from(&self.more_raw_files);
        }
        if let Some(guest) = &self.guest_data {
            ensure!(
                guest.clock_scale > 0.0,
                "--guest-data: the scale must be positive"
            );
            inputs.guest_recording = Some(GuestRecording {
                path: guest.path.clone(),
                pid: guest.pid,
                tsc_offset: guest.clock_offset,
                tsc_scale: guest.clock_scale,
            });
        }
        Ok(inputs)
    }

    fn finder(&self) -> Result<ptframe_images::Options> {
        let mut finder = ptframe_images::Options::from_environment();
        finder.symfs.clone_from(&self.symfs);
        finder.shared_tables = self.binary_cache.clone().map(|cache| cache.0);
        finder.build_id_cache = self.build_id_cache.clone().or(finder.build_id_cache);
        finder.extra_folders.clone_from(&self.search);
        finder.source_map.clone_from(&self.source_map);
        finder.demangle = !self.no_demangle;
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
        Ok(finder)
    }

    /// A mistyped path would otherwise show only as missing code.
    fn check_paths(&self) -> Result<()> {
        for folder in &self.search {
            let metadata = folder
                .metadata()
                .with_context(|| format!("--search {}", folder.display()))?;
            ensure!(
                metadata.is_dir(),
                "--search {}: not a folder; unpack it first",
                folder.display()
            );
        }
        for (_, folder) in &self.source_map {
            folder
                .metadata()
                .with_context(|| format!("--source-map {}", folder.display()))?;
        }
        let optional = [
            ("--symfs", &self.symfs),
            ("--vmlinux", &self.vmlinux),
            ("--kallsyms", &self.kallsyms),
            ("--guestvmlinux", &self.guest_vmlinux),
            ("--guestkallsyms", &self.guest_kallsyms),
            ("--guestmodules", &self.guest_modules),
            ("--guestmount", &self.guest_mount),
        ];
        for (option, path) in optional {
            if let Some(path) = path {
                self.check_path(option, path)?;
            }
        }
        self.images
            .iter()
            .try_for_each(|image| self.check_path("--image", image.path()))
    }

    fn check_path(&self, option: &str, path: &Path) -> Result<()> {
        // perf looks for a kernel's image under --symfs.
        let relative = path.strip_prefix("/").unwrap_or(path);
        if !self
            .symfs
            .as_ref()
            .is_some_and(|symfs| symfs.join(relative).exists())
        {
            path.metadata()
                .with_context(|| format!("{option} {}", path.display()))?;
        }
        Ok(())
    }
}
