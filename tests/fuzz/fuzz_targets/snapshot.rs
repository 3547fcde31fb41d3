//! The ini files of an Arm snapshot, and what the session and the decoder make of their values.
#![no_main]

use ptframe_cs_etm::CsEtm;
use ptframe_fixtures::packets::{EL1, etm4, frames};
use ptframe_fuzz::{NEXT_FILE, decoder, finder_options, root, seed, write, write_files};
use ptframe_sdk::driver::Plugin;
use ptframe_sdk::{Buffer, Input, Property, Slice};
use ptframe_session::{Options, Session, SpaceId};
use ptframe_snapshot::Snapshot;
use ptframe_testkit::MockHost;

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| check(input));

const FILES: [(&str, &str); 4] = [
    (
        "snapshot.ini",
        "[device_list]\nd0=cpu.ini\nd1=etm.ini\n[trace]\nmetadata=trace.ini\n",
    ),
    (
        "trace.ini",
        "[trace_buffers]\nbuffers=b0\n[b0]\nname=ETB_0\nfile=a.bin,a.bin\nformat=coresight\n\
         [source_buffers]\nETM_0=ETB_0\n[core_trace_sources]\ncpu_0=ETM_0 ; a comment\r\n",
    ),
    (
        "cpu.ini",
        "[device]\nname=cpu_0\nclass=core\ntype=Cortex-A53\n\
         [dump.text]\nfile=dumps\\code.bin\naddress=0x1000\noffset=2\nlength=0x4\nspace=EL1S\n",
    ),
    (
        "etm.ini",
        "[device]\nname=ETM_0\nclass=trace_source\ntype=ETM4.2\n[regs]\nTRCCONFIGR(0x004)=0xC1\n\
         TRCTRACEIDR(0x010)=0x10\nTRCIDR0=0x28000EA1\nTRCIDR1=0x4100F443\n\
         TRCIDR2=0x1088\nTRCIDR8=0\n",
    ),
];

fn start() {
    write(
        &root().join("a.bin"),
        &frames(
            0x10,
            &etm4().sync().trace_on().address_in(0x1000, EL1).atoms("EN"),
        ),
    );
    write(&root().join("dumps/code.bin"), b"12345678");
    let utf16 = |text: &str| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    seed!([
        FILES.map(|file| file.1.as_bytes()).join(&NEXT_FILE),
        FILES.map(|file| utf16(file.1)).join(&NEXT_FILE)
    ]);
}

fn check(input: &[u8]) {
    write_files(&FILES.map(|file| file.0), input);
    let Ok(snapshot) = Snapshot::open(&root(), None) else {
        return;
    };
    let options = Options {
        finder: finder_options(),
        ..Options::default()
    };
    let session = Session::from_images(snapshot.images.clone(), options);
    for space in (0..session.space_count() as u32).map(SpaceId) {
        snapshot
            .images
            .iter()
            .for_each(|image| _ = session.read(space, image.address, &mut [0; 16]));
    }
    let buffers = (0..).zip(&snapshot.buffers).map(|(queue, buffer)| Buffer {
        queue,
        ..Buffer::new(buffer.bytes())
    });
    let buffers: Vec<Buffer> = buffers.collect();
    let properties: Vec<Property> = snapshot
        .properties
        .iter()
        .map(|(key, value)| Property::new(key, value))
        .collect();
    let input = Input {
        buffers: Slice::new(&buffers),
        properties: Slice::new(&properties),
        ..Input::default()
    };
    decoder::check(Plugin::of::<CsEtm>(), input, MockHost::default);
}
