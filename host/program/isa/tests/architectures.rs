//! The answers that the tests of whole ELF files do not reach.

use ptframe_isa::{Machine, PltSizes};

const R_X86_64_PLT32: u32 = 4;
const R_AARCH64_CALL26: u32 = 283;

fn patched(machine: Machine, relocation_type: u32, code: u32, distance: i64) -> u32 {
    let patch = machine.architecture().branch_patcher(relocation_type);
    let mut code = code.to_le_bytes();
    patch.unwrap()(&mut code, distance);
    u32::from_le_bytes(code)
}

#[test]
fn a_32_bit_file_may_hold_64_bit_code() {
    let bitness = |e_machine| Machine::from_elf(e_machine).architecture().bitness(false);
    assert_eq!([3, 62, 40, 183, 243].map(bitness), [32, 64, 32, 64, 32]);
}

#[test]
fn a_branch_whose_target_is_out_of_reach_is_not_patched() {
    const BL: u32 = 0x9400_0000;
    let bl = |distance| patched(Machine::Arm64, R_AARCH64_CALL26, BL, distance);
    assert_eq!(bl((1 << 27) - 4), 0x95ff_ffff);
    assert_eq!(bl(-1 << 27), 0x9600_0000);
    assert_eq!(bl(1 << 27), BL);

    let call = |distance| patched(Machine::X86_64, R_X86_64_PLT32, 0, distance);
    assert_eq!(call(-5), 0xffff_fffb);
    assert_eq!(call(1 << 31), 0);
}

#[test]
fn the_slot_of_an_x86_64_stub_is_counted_from_the_end_of_its_jump() {
    let distance = |stub| Machine::X86_64.architecture().distance_to_got_slot(stub);
    assert_eq!(distance(b"\xff\x25\x10\0\0\0\x66\x90"), Some(0x16));
    assert_eq!(
        distance(b"\xf3\x0f\x1e\xfa\xf2\xff\x25\x10\0\0\0"),
        Some(0x1b)
    );
    assert_eq!(distance(b"\xff\x25\x10"), None);
}

#[test]
fn the_plt_of_an_unknown_machine_goes_by_its_entry_size() {
    let unknown = Machine::from_elf(258).architecture();
    let sizes = PltSizes {
        header: 16,
        stub: 16,
    };
    assert_eq!(unknown.plt_sizes(16, 4), Some(sizes));
    assert_eq!(unknown.plt_sizes(0, 4), None);
}

#[test]
fn a_mapping_symbol_is_one_letter_and_perhaps_a_suffix() {
    let arm = Machine::Arm64.architecture();
    assert!(arm.is_mapping_symbol(b"$x"));
    assert!(arm.is_mapping_symbol(b"$d.12"));
    assert!(!arm.is_mapping_symbol(b"$data"));
    assert!(!Machine::X86_64.architecture().is_mapping_symbol(b"$x"));
}
