//! Damaged files, made by seeded changes to good ones. Reading them must end, and what is read
//! must be consistent.

use ptframe_images::{Image, KernelOptions};

use crate::{Folder, compiled, in_memory, jit, kernels, xz};

/// xorshift64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 % limit as u64) as usize
    }

    fn damage(&mut self, original: &[u8]) -> Vec<u8> {
        let mut bytes = original.to_vec();
        for _ in 0..=self.below(6) {
            // Linkers pad files with zeros, and little is learnt from changing those.
            let at = (0..8)
                .map(|_| self.below(bytes.len()))
                .find(|&at| bytes[at] != 0)
                .unwrap_or(0);
            let end = bytes.len().min(at + 1 + self.below(8));
            match self.below(12) {
                0 => bytes.truncate(at + 1),
                1..=3 => bytes[at..end].fill(0xff),
                4 => bytes[at..end].fill(0),
                5..=7 => bytes[at] = original[self.below(original.len())],
                _ => bytes[at] ^= 1 << self.below(8),
            }
        }
        bytes
    }
}

/// `MUTATION_ROUNDS=100` makes the tests a hundred times as long.
fn rounds(usual: usize) -> usize {
    usual * std::env::var("MUTATION_ROUNDS").map_or(1, |factor| factor.parse().unwrap())
}

/// Asks for everything, and returns how many symbols there are.
fn read_all(image: &Image) -> usize {
    image.files();
    for offset in image
        .symbols()
        .iter()
        .flat_map(|symbol| [symbol.start, symbol.end])
        .chain([0, u64::MAX])
    {
        let (span, symbol) = image.symbols().find_span(offset);
        assert!(span.contains(&offset) || offset == u64::MAX);
        assert!(symbol.is_none_or(|symbol| symbol.start <= offset
            && offset <= symbol.end
            && !symbol.name().contains('\0')));
        image.source_line_text(offset, false);
        image.frames(offset);
    }
    image.symbols().len()
}

#[test]
fn programs() {
    let program = compiled::compile(&["-g"]);
    let mut random = Random(1);
    let symbols: usize = (0..rounds(1500))
        .map(|_| read_all(&in_memory(random.damage(&program))))
        .sum();
    assert!(symbols > 0);
}

#[test]
fn kernel_files() {
    let files = [
        ("vmlinux", kernels::vmlinux().bytes()),
        ("my-fs.ko", kernels::module()),
        ("my-fs.ko", kernels::module_with_calls()),
        ("my-fs.ko", xz(&kernels::module())),
        ("kallsyms", kernels::KALLSYMS.into()),
        ("modules", kernels::MODULES.into()),
        ("kcore", kernels::kcore()),
    ];
    let root = Folder::new();
    let mut random = Random(2);
    let mut symbols = 0;
    for (name, content) in &files {
        root.write(name, content);
    }
    for (name, content) in files.iter().cycle().take(rounds(900)) {
        root.write(name, random.damage(content));
        let options = KernelOptions {
            module_list: Some(root.path("modules")),
            cpus: 1,
            ..kernels::recorded("/my-fs.ko")
        };
        for kcore_dir in [None, Some(root.path(""))] {
            let kernel = root.finder().kernel(KernelOptions {
                kcore_dir,
                ..options.clone()
            });
            assert!(
                kernel
                    .maps()
                    .windows(2)
                    .all(|pair| pair[0].start < pair[0].end && pair[0].end <= pair[1].start)
            );
            symbols += kernel
                .maps()
                .iter()
                .map(|map| read_all(&map.image))
                .sum::<usize>();
        }
        root.write(name, content);
    }
    assert!(symbols > 0);
}

#[test]
fn jit_files() {
    let root = Folder::new();
    let mut random = Random(3);
    let mut symbols = 0;
    for round in 0..rounds(1000) {
        root.write("jit-7.dump", random.damage(&jit::dump(round % 2 == 0)));
        root.write(
            "tmp/perf-7.map",
            random.damage(b"7f00 10 first\nffffffffffffff00 ffff second\n7f08 0 third\n"),
        );
        symbols += read_all(&root.finder().image("/tmp/perf-7.map", None));
        for code in root
            .finder()
            .jitdump("/jit-7.dump")
            .map(|dump| dump.code)
            .unwrap_or_default()
        {
            symbols += read_all(&code.image);
        }
    }
    assert!(symbols > 0);
}
