//! Why there is no code at an address, and what the user can do about it.

use ptframe_images::{Missing, Reason};

use crate::binaries::{Binary, BinaryKind};
use crate::notes::Topic;

/// Why there is no code at an address.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum MissingCode<'a> {
    /// No mapping holds the address.
    #[error("nothing is mapped there")]
    Unmapped,
    /// The file was not found, is not the traced one, or has names only (a perf map, kallsyms).
    #[error("{}: {why}", binary.name())]
    Image {
        /// The binary that is mapped there.
        binary: &'a Binary,
        /// What the search for its file found.
        why: &'a Missing,
    },
    /// The mapping is longer than its file.
    #[error("{} ends before that address", binary.name())]
    PastEnd {
        /// The binary that is mapped there.
        binary: &'a Binary,
    },
    /// The address is in a guest's kernel, of which nothing is known.
    #[error("there is no image of the guest's kernel")]
    NoGuestImage,
    /// The address is in a guest's user space, and there is no sideband of the guest.
    #[error("the guest's processes are not known")]
    NoGuestProcess,
    /// The code runs at an exception level or in a security state that a recording does not cover.
    #[error("there is no image of the hypervisor, firmware or secure world")]
    ForeignLevel,
    /// The address is a kernel's at a user's exception level, or the other way round.
    #[error("the address does not fit the exception level")]
    LevelConflict,
}

impl<'a> MissingCode<'a> {
    /// The note that the session makes about this, which says what to do.
    pub fn advice(&self) -> Option<&'static str> {
        Some(self.general_advice()?.text)
    }

    /// The binary that is mapped at the address.
    pub fn binary(&self) -> Option<&'a Binary> {
        match *self {
            Self::Image { binary, .. } | Self::PastEnd { binary } => Some(binary),
            _ => None,
        }
    }

    /// The advice for an address in a kernel's space, or in a user's.
    pub(crate) fn advice_in(&self, is_kernel_space: bool) -> Option<Advice> {
        match self {
            Self::LevelConflict if is_kernel_space => Some(USER_ADDRESS),
            Self::LevelConflict => Some(KERNEL_ADDRESS),
            _ => self.general_advice(),
        }
    }

    /// The advice that does not depend on the space.
    fn general_advice(&self) -> Option<Advice> {
        let is_guest_kernel =
            |binary: &Binary| binary.kind == BinaryKind::Kernel && binary.machine.is_guest();
        match self {
            Self::NoGuestImage => Some(NO_GUEST_IMAGE),
            Self::Image { binary, .. } if is_guest_kernel(binary) => Some(NO_GUEST_IMAGE),
            Self::Image { why, .. } if why.reason == Reason::PerfMapOnly => Some(NAMES_ONLY),
            Self::NoGuestProcess => Some(NO_GUEST_PROCESS),
            Self::ForeignLevel => Some(FOREIGN_LEVEL),
            _ => None,
        }
    }
}

/// What the user can do about missing code, where naming the file is not enough.
pub(crate) struct Advice {
    pub topic: Topic,
    pub text: &'static str,
}

const NO_GUEST_IMAGE: Advice = Advice {
    topic: Topic::GuestImage,
    text: "the trace enters a guest whose kernel code is missing; pass --guestvmlinux, or \
           --guestkallsyms or --guestmount with a copy of the guest's kcore",
};

const NO_GUEST_PROCESS: Advice = Advice {
    topic: Topic::GuestUserSpace,
    text: "the trace enters a guest's user space, whose processes are not known; record sideband \
           in the guest and pass it as --guest-data, or pass --guest-code if the code is in the \
           hypervisor's process",
};

const NAMES_ONLY: Advice = Advice {
    topic: Topic::NamesOnly,
    text: "a perf map names JIT code but does not hold its bytes, so that code cannot be decoded; \
           have the JIT write a jitdump file",
};

const FOREIGN_LEVEL: Advice = Advice {
    topic: Topic::ForeignCode,
    text: "the trace enters a hypervisor, firmware or the secure world, whose code is not in the \
           host's kernel; pass it with --image, or pass --host-level if the host's kernel runs at \
           that level",
};

const KERNEL_ADDRESS: Advice = Advice {
    topic: Topic::LevelConflict,
    text: "the trace has a kernel address at EL0, so its level and address conflict; the trace \
           may be damaged there",
};

const USER_ADDRESS: Advice = Advice {
    topic: Topic::LevelConflict,
    text: "the trace has a user address at a kernel's exception level, so its level and address \
           conflict; check --host-level",
};
