//! Runs device images under QEMU, for `sharpbit profile` and the kernel tests.
//!
//! The slot holds jobs, and then a zero word. A job is its image's length, its number of inputs, the
//! image and the inputs, each padded to whole words. For each input, the meter appends to the host's
//! file `results` the stack that it used, the 8 words of its labels, its log-odds, whether it is unfamiliar,
//! and its scores. A streaming model takes a job's inputs as one sequence.
//!
//! `SHARPBIT_KERNELS` may list the kernels to link, as a 1 or a 0 for each in turn.
#![no_std]
#![no_main]

use core::arch::{asm, naked_asm};
use core::mem::MaybeUninit;

#[cfg(target_arch = "arm")]
use cortex_m_rt::entry;
// For its table of interrupts.
#[cfg(feature = "microbit")]
use nrf51_hal as _;
#[cfg(target_arch = "riscv32")]
use riscv_rt::entry;
use semihosting::fs::File;
use semihosting::io::Write;
use semihosting::process::exit;
use sharpbit_runtime::kernels::{Kernel, KernelSet};
use sharpbit_runtime::{Answer, Kernels, Model};
use zerocopy::IntoBytes;

const MEMORY_WORDS: usize = if cfg!(feature = "microbit") { 12 << 8 } else { 3 << 18 };
const GUARD_WORDS: usize = 16;
const STACK_WORDS: usize = 512;
const PAINT: u32 = 0xa5c3_96e1;

static KERNELS: Kernels = Kernels::select(match option_env!("SHARPBIT_KERNELS") {
    Some(flags) => {
        let (mut set, mut number) = (KernelSet::EMPTY, 0);
        while number < flags.len() {
            if flags.as_bytes()[number] == b'1' {
                set = set.with(Kernel::ALL[number]);
            }
            number += 1;
        }
        set
    }
    None => KernelSet::ALL,
});

/// The exit statuses that the host explains.
enum Failure {
    Refused = 3,
    TooLarge,
    Overrun,
    Io,
    Fault,
}

#[entry]
fn main() -> ! {
    // Left uninitialised, since clearing it would fill the trace.
    let mut memory = [MaybeUninit::uninit(); MEMORY_WORDS];
    exit(
        harness(sharpbit_firmware::slot(), &mut memory)
            .map_or_else(|failure| failure as i32, |()| 0),
    )
}

/// The host leaves this function out of the runtime's size.
#[inline(never)]
fn harness(mut jobs: &[u8], memory: &mut [MaybeUninit<u32>]) -> Result<(), Failure> {
    let mut results = File::create(c"results").or(Err(Failure::Io))?;
    let mut take = |len: usize| {
        jobs.split_off(..len.next_multiple_of(4))
            .and_then(|taken| taken.get(..len))
            .ok_or(Failure::Io)
    };
    let number = |word: &[u8]| word.try_into().map_or(0, u32::from_le_bytes) as usize;
    while let image_len @ 1.. = number(take(4)?) {
        let count = number(take(4)?);
        let model = load(take(image_len)?).ok_or(Failure::Refused)?;
        let arena_words = model.summary().arena_bytes as usize / 4;
        let (state, memory) = memory
            .split_at_mut_checked(model.summary().state_bytes as usize / 4)
            .ok_or(Failure::TooLarge)?;
        state.fill(MaybeUninit::new(PAINT));
        // SAFETY: it was just filled.
        let state = unsafe { state.assume_init_mut() };
        let memory = memory.get_mut(..arena_words + 2 * GUARD_WORDS).ok_or(Failure::TooLarge)?;
        for _ in 0..count {
            memory.fill(MaybeUninit::new(PAINT));
            // SAFETY: it was just filled.
            let memory = unsafe { memory.assume_init_mut() };
            let input = take(model.summary().input_bytes as usize)?;
            let (before, rest) =
                memory.split_at_mut_checked(GUARD_WORDS).ok_or(Failure::TooLarge)?;
            let (arena, after) = rest.split_at_mut_checked(arena_words).ok_or(Failure::TooLarge)?;

            let top = stack_pointer();
            // SAFETY: the stack below its pointer is free, and no interrupt is on.
            (1..=STACK_WORDS).for_each(|depth| unsafe { top.sub(depth).write_volatile(PAINT) });
            mark();
            let answer = infer(&model, input, state, arena);
            mark();
            // SAFETY: as above.
            let deepest = (1..=STACK_WORDS)
                .rfind(|&depth| unsafe { top.sub(depth).read_volatile() } != PAINT);

            let answer = answer.ok_or(Failure::Refused)?;
            if before.iter().chain(&*after).any(|&word| word != PAINT)
                || deepest == Some(STACK_WORDS)
            {
                return Err(Failure::Overrun);
            }
            for part in [
                (4 * deepest.unwrap_or(0)).as_bytes(),
                answer.labels.words().as_bytes(),
                answer.log_odds.as_bytes(),
                u32::from(answer.unfamiliar).as_bytes(),
                answer.scores.as_bytes(),
            ] {
                results.write_all(part).or(Err(Failure::Io))?;
            }
        }
    }
    Ok(())
}

#[inline(never)]
fn load(image: &[u8]) -> Option<Model<'_>> {
    Model::load(image, &KERNELS).ok()
}

#[inline(never)]
fn infer<'a>(
    model: &Model,
    input: &[u8],
    state: &mut [u32],
    arena: &'a mut [u32],
) -> Option<Answer<'a>> {
    model.run_step_observed(input, state, arena, |_| mark()).ok()
}

/// Shows in QEMU's trace where a step starts.
#[unsafe(naked)]
#[unsafe(export_name = "sharpbit_mark")]
extern "C" fn mark() {
    naked_asm!(
        #[cfg(target_arch = "arm")]
        "bx lr",
        #[cfg(target_arch = "riscv32")]
        "ret",
    )
}

#[inline(always)]
fn stack_pointer() -> *mut u32 {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe {
        asm!(
            #[cfg(target_arch = "arm")]
            "mov {}, sp",
            #[cfg(target_arch = "riscv32")]
            "mv {}, sp",
            out(reg) pointer,
            options(nomem, nostack),
        );
    }
    pointer
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(Failure::Fault as i32)
}

#[cfg(target_arch = "arm")]
#[cortex_m_rt::exception(trampoline = false)]
unsafe fn HardFault() -> ! {
    exit(Failure::Fault as i32)
}

#[cfg(target_arch = "riscv32")]
#[unsafe(export_name = "ExceptionHandler")]
extern "C" fn trap() -> ! {
    exit(Failure::Fault as i32)
}
