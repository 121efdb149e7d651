//! What an Arm CPU says of itself. It has no instruction that names a hypervisor.

use super::arm_parts;
use super::files::Root;
use crate::record::Hypervisor;

/// The maker and the part, from the main ID register.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CoreId {
    implementer: u64,
    part: u64,
}

const APPLE: u64 = 0x61;
const THUNDER_X2: CoreId = CoreId {
    implementer: 0x43,
    part: 0xaf,
};
/// QEMU's own CPU, `max`.
const QEMU: CoreId = CoreId {
    implementer: 0,
    part: b'Q' as u64,
};
/// QEMU gives its older models of CPU this rate. The newer ones have 1 GHz, as real cores do.
const QEMUS_OLD_COUNTER_HZ: u64 = 62_500_000;

impl CoreId {
    /// `None` where the kernel does not let user space read the register.
    #[cfg(target_arch = "aarch64")]
    pub fn read() -> Option<Self> {
        // SAFETY: no pointers.
        if unsafe { libc::getauxval(libc::AT_HWCAP) } & libc::HWCAP_CPUID == 0 {
            return None;
        }

        let id: u64;
        // SAFETY: with that capability, the kernel answers the read.
        unsafe { core::arch::asm!("mrs {}, midr_el1", out(reg) id, options(nomem, nostack)) };
        Some(Self {
            implementer: id >> 24 & 0xff,
            part: id >> 4 & 0xfff,
        })
    }

    /// Of the cores that we know by name, only one has several threads.
    pub fn has_one_thread(self) -> bool {
        let is_known = arm_parts::name(self.implementer, self.part).is_some();
        (is_known || self.implementer == APPLE) && self != THUNDER_X2
    }
}

#[cfg(target_arch = "aarch64")]
pub fn hypervisor() -> Hypervisor {
    let counter_hz: u64;
    // SAFETY: Linux lets user space read this register.
    unsafe { core::arch::asm!("mrs {}, cntfrq_el0", out(reg) counter_hz, options(nomem, nostack)) };
    hypervisor_by(&Root::system(), CoreId::read(), counter_hz)
}

fn hypervisor_by(root: &Root, core: Option<CoreId>, counter_hz: u64) -> Hypervisor {
    // QEMU has another name for its machine under KVM, but not under macOS's hypervisor.
    let product = root.text("sys/class/dmi/id/product_name");
    let is_apples = core.is_some_and(|core| core.implementer == APPLE);
    let is_qemus_machine = product.as_deref() == Some("QEMU Virtual Machine") && !is_apples;

    if core == Some(QEMU) || counter_hz == QEMUS_OLD_COUNTER_HZ || is_qemus_machine {
        Hypervisor::Emulator
    } else if product.as_deref() == Some("KVM Virtual Machine") {
        Hypervisor::Named("KVM".into())
    } else {
        root.text("sys/hypervisor/type")
            .map_or(Hypervisor::Unknown, Hypervisor::Named)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEOVERSE_N2: CoreId = CoreId {
        implementer: 0x41,
        part: 0xd49,
    };

    #[test]
    fn emulation_is_known_whatever_the_rate_of_its_counter() {
        let found = |product, core, counter_hz| {
            let (_folder, root) = Root::fake([("sys/class/dmi/id/product_name", product)]);
            hypervisor_by(&root, Some(core), counter_hz).to_string()
        };
        let emulator = Hypervisor::Emulator.to_string();
        let apple = CoreId {
            implementer: APPLE,
            part: 0,
        };

        assert_eq!(found("", QEMU, 1_000_000_000), emulator);
        assert_eq!(found("", NEOVERSE_N2, QEMUS_OLD_COUNTER_HZ), emulator);
        assert_eq!(
            found("QEMU Virtual Machine", NEOVERSE_N2, 1_000_000_000),
            emulator
        );
        assert_eq!(
            found("KVM Virtual Machine", NEOVERSE_N2, 1_000_000_000),
            "KVM"
        );
        assert_eq!(found("QEMU Virtual Machine", apple, 24_000_000), "unknown");
        assert_eq!(found("c8g.large", NEOVERSE_N2, 1_000_000_000), "unknown");
    }

    #[test]
    fn only_a_core_that_is_known_to_have_one_thread_is_said_to() {
        let unknown = CoreId {
            implementer: 0x4e,
            part: 0x999,
        };
        assert_eq!(
            [NEOVERSE_N2, THUNDER_X2, unknown].map(CoreId::has_one_thread),
            [true, false, false]
        );
    }
}
