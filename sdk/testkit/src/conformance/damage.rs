//! Gives a plugin empty, cut and corrupt input. It may refuse to open that, and must otherwise decode it to the end.

use super::machine::Machine;
use super::observer::{Observer, Verdict};
use super::random::Random;
use super::strict_host::StrictHost;
use super::wants::WANTS_EVERYTHING;
use ptframe_sdk::driver::Plugin;
use ptframe_sdk::{Buffer, Input, Slice};
use std::sync::Mutex;

/// Only the start of a long trace is damaged, so that many tries take little time.
const MOST_BYTES: usize = 32 << 10;
const TRIES: usize = 100;

/// A copy of the parts of a recording that get damaged.
#[derive(Clone)]
struct Specimen {
    info: Vec<u64>,
    buffers: Vec<Vec<u8>>,
}

impl Specimen {
    fn of(input: &Input) -> Specimen {
        let mut room = MOST_BYTES;
        let start_of = |buffer: &Buffer| {
            let length = buffer.bytes.len().min(room);
            (room > 0).then(|| {
                room -= length;
                buffer.bytes[..length].to_vec()
            })
        };
        Specimen {
            info: input.info.to_vec(),
            buffers: input.buffers.iter().map_while(start_of).collect(),
        }
    }
}

pub fn empty<'a>(
    plugin: Plugin,
    machine: &Mutex<impl Machine<'a>>,
    observer: &mut dyn Observer,
) -> Verdict {
    for &auxtrace_type in plugin.info().auxtrace_types.iter().chain(&[0]) {
        for buffers in [&[][..], &[Buffer::new(&[])]] {
            let what = format!("AUXTRACE type {auxtrace_type} with no settings and no trace");
            let input = Input {
                auxtrace_type,
                wants: WANTS_EVERYTHING,
                buffers: Slice::new(buffers),
                ..Input::default()
            };
            observer.trying(&what);
            survives(plugin, input, machine).map_err(|fault| format!("{what}: {fault}"))?;
        }
    }
    Ok("it is refused or decoded".into())
}

pub fn cut<'a>(
    plugin: Plugin,
    input: Input,
    machine: &Mutex<impl Machine<'a>>,
    observer: &mut dyn Observer,
) -> Verdict {
    tries(
        plugin,
        input,
        machine,
        observer,
        |turn, specimen, index, random| {
            let bytes = &mut specimen.buffers[index];
            let length = if turn < 40 {
                turn.min(bytes.len())
            } else {
                random.below(bytes.len())
            };
            match turn % 10 {
                9 if !specimen.info.is_empty() => {
                    specimen.info.truncate(random.below(specimen.info.len()));
                    format!("AUXTRACE_INFO cut to {} words", specimen.info.len())
                }
                3 | 6 => {
                    bytes.drain(..length);
                    format!("buffer {index} without its first {length} bytes")
                }
                _ => {
                    bytes.truncate(length);
                    format!("buffer {index} cut to {length} bytes")
                }
            }
        },
    )
}

pub fn corrupt<'a>(
    plugin: Plugin,
    input: Input,
    machine: &Mutex<impl Machine<'a>>,
    observer: &mut dyn Observer,
) -> Verdict {
    tries(
        plugin,
        input,
        machine,
        observer,
        |turn, specimen, index, random| {
            let bytes = &mut specimen.buffers[index];
            let start = random.below(bytes.len());
            let range = start..bytes.len().min(start + 1 + random.below(64));
            match turn % 5 {
                0 if !specimen.info.is_empty() => {
                    let word = random.below(specimen.info.len());
                    specimen.info[word] = [0, u64::MAX, random.next()][turn % 3];
                    format!(
                        "word {word} of AUXTRACE_INFO set to {:#x}",
                        specimen.info[word]
                    )
                }
                1 => {
                    let value = [0, 0xff][turn % 2];
                    bytes[range.clone()].fill(value);
                    format!("bytes {range:?} of buffer {index} set to {value:#x}")
                }
                2 => {
                    bytes[range.clone()].fill_with(|| random.next() as u8);
                    format!("bytes {range:?} of buffer {index} made random")
                }
                _ => {
                    let count = bytes.len().min(1 + random.below(32));
                    for _ in 0..count {
                        let at = random.below(bytes.len());
                        bytes[at] ^= 1 << random.below(8);
                    }
                    format!("{count} bits of buffer {index} flipped")
                }
            }
        },
    )
}

/// `damage` gets the number of the try, a specimen and the buffer to harm, and says what it did.
fn tries<'a>(
    plugin: Plugin,
    input: Input,
    machine: &Mutex<impl Machine<'a>>,
    observer: &mut dyn Observer,
    damage: impl Fn(usize, &mut Specimen, usize, &mut Random) -> String,
) -> Verdict {
    let (whole, mut random) = (Specimen::of(&input), Random(3));
    if whole.buffers.is_empty() {
        return Err("the recording has no buffer of trace".into());
    }
    for turn in 0..TRIES {
        let mut specimen = whole.clone();
        let what = damage(
            turn,
            &mut specimen,
            random.below(whole.buffers.len()),
            &mut random,
        );
        // With no room to spare, a memory checker sees a read past the end.
        specimen.buffers.iter_mut().for_each(Vec::shrink_to_fit);
        let pairs = input.buffers.iter().zip(&specimen.buffers);
        let buffers: Vec<Buffer> = pairs
            .map(|(buffer, bytes)| Buffer {
                bytes: Slice::new(bytes),
                ..*buffer
            })
            .collect();
        let damaged = Input {
            info: Slice::new(&specimen.info),
            buffers: Slice::new(&buffers),
            ..input
        };
        observer.trying(&what);
        survives(plugin, damaged, machine).map_err(|fault| format!("with {what}: {fault}"))?;
    }
    Ok(format!("{TRIES} tries end cleanly"))
}

fn survives<'a>(
    plugin: Plugin,
    input: Input,
    machine: &Mutex<impl Machine<'a>>,
) -> Result<(), String> {
    let host = match StrictHost::open(plugin, input, machine) {
        Ok(host) => host,
        Err(failure) if failure.panicked => return Err(failure.to_string()),
        Err(_) => return Ok(()),
    };
    let mut worker = host.instance.worker();
    for stream in host.streams() {
        host.decode(stream, &[], Some(&mut worker), None)?;
        host.decode(stream, &host.sync_points(stream)?, Some(&mut worker), None)?;
    }
    let mut parts = (0..input.buffers.len() as u32).map(Some).chain([None]);
    parts
        .try_for_each(|part| host.instance.dump(part, &mut |_| ()))
        .map_err(|failure| format!("dump: {failure}"))
}
