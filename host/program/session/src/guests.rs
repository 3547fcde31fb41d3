//! Questions about the guests of an Arm host, for a decoder and for finding a guest's clock.

use crate::ids::MachineId;
use crate::session::Session;

/// The function whose ERET enters a guest (arch/arm64/kvm/hyp/entry.S).
const GUEST_ENTRY: &str = "__guest_enter";
/// Where a kernel switches threads. `__switch_to`, which calls the first, often has the address of
/// `__sched_text_start`, and then loses its name.
const SWITCH_FUNCTIONS: [&str; 2] = ["cpu_switch_to", "__switch_to"];

impl Session {
    /// What a decoder is told about guests and exception levels, as the keys and values of
    /// spec/input.md. With `traces_kernel`, the first call may read the kernels' symbols.
    pub fn guest_properties(&self, traces_kernel: bool) -> &[(String, String)] {
        self.guest_properties.get_or_init(|| {
            let mut properties = Vec::new();
            let mut add = |key: &str, value| properties.push((key.to_owned(), value));
            if let Some(level) = self.host_level {
                add("host-level", level.to_string());
            }
            let may_run_guests = self.may_run_guests();
            if may_run_guests {
                add("guests", "yes".into());
            }
            // With switches, the symbols are read in any case.
            if traces_kernel
                && (may_run_guests || self.has_switches())
                && let Some(entry) = self.open_kernels().function(MachineId::Host, GUEST_ENTRY)
            {
                add("guest-entry-start", format!("{:#x}", entry.start));
                add("guest-entry-end", format!("{:#x}", entry.end));
            }
            if let Some(address) = self.guest_switch_address() {
                add("guest-switch-address", format!("{address:#x}"));
            }
            properties
        })
    }

    /// The address at which the guest that has sideband switches threads.
    pub fn guest_switch_address(&self) -> Option<u64> {
        let pid = self.vcpus.values().map(|vcpu| vcpu.machine_pid).min()?;
        let find = |name| self.open_kernels().function(MachineId::Guest(pid), name);
        Some(SWITCH_FUNCTIONS.into_iter().find_map(find)?.start)
    }

    /// The process and the number of the virtual CPU that the host's thread `tid` runs, if the
    /// guest has sideband.
    pub fn vcpu_of(&self, tid: i32) -> Option<(i32, u32)> {
        let vcpu = self.vcpus.get(&tid)?;
        Some((vcpu.machine_pid, vcpu.cpu))
    }

    /// The time of the record of a guest's context switch that is nearest to `nanoseconds`.
    pub fn guest_switch_near(&self, machine_pid: i32, vcpu: u32, nanoseconds: u64) -> Option<u64> {
        let guest = self.machines.get(&MachineId::Guest(machine_pid))?;
        Some(guest.switch_near(vcpu, nanoseconds)?.time)
    }

    fn may_run_guests(&self) -> bool {
        let is_of_monitor = |name: &str| is_vcpu_name(name) || name.starts_with("qemu");
        let threads = self.host().threads();
        self.expects_guest || threads.iter().any(|thread| is_of_monitor(&thread.comm))
    }
}

/// Whether a thread is named as that of a virtual CPU: `CPU 0/KVM` in QEMU, and `kvm-vcpu-0`,
/// `fc_vcpu 0`, `crosvm_vcpu0` or `vcpu0` in other monitors.
pub(crate) fn is_vcpu_name(name: &str) -> bool {
    name.ends_with("/KVM") || name.contains("vcpu")
}
