//! Which kernels are linked into a firmware.

use super::{FrontFn, Kernel, KernelSet, NeedsFn, RunFn, needs};

/// One kernel's code.
#[derive(Clone, Copy)]
pub struct Entry {
    pub(super) needs: NeedsFn,
    /// `None` where this core cannot run it.
    pub(super) run: Option<RunFn>,
    front: Option<FrontFn>,
}

impl Entry {
    pub(super) const fn new(kernel: Kernel, run: RunFn) -> Self {
        let front: Option<FrontFn> = match kernel {
            Kernel::Signal => Some(crate::model::run_front),
            Kernel::Ranges => Some(crate::model::run_range_check),
            _ => None,
        };
        Self { needs: kernel.needs_fn(), run: Some(run), front }
    }

    /// The kernel of this number, for the C library to give a symbol.
    pub const fn numbered(number: usize) -> Self {
        match Kernels::ALL.0.split_at_checked(number) {
            Some((_, [Some(entry), ..])) => **entry,
            _ => Self { needs: needs::never, run: None, front: None },
        }
    }
}

/// The kernels that a firmware contains. Make it in a `static`, and the linker drops all others.
///
/// ```
/// # const IMAGE: &[u8] = &[];
/// use sharpbit_runtime::Kernels;
///
/// static KERNELS: Kernels = Kernels::for_image(IMAGE);
/// ```
// C fills one in as an array of pointers.
#[repr(transparent)]
pub struct Kernels([Option<&'static Entry>; Kernel::ALL.len()]);

impl Kernels {
    /// All that this core can run, for firmware that takes any model.
    pub const ALL: Self = Self::select(KernelSet::ALL);

    /// As [`Self::ALL`], but for the portable kernels that images for this core never choose over its own.
    pub const NATIVE: Self = {
        let mut entries = Self::ALL.0;
        if cfg!(target_arch = "arm") {
            (entries[Kernel::Sliding as usize], entries[Kernel::SlidingExact as usize]) =
                (None, None);
        }
        if cfg!(dsp) {
            (entries[Kernel::Sparse as usize], entries[Kernel::SparseExact as usize]) =
                (None, None);
            entries[Kernel::SparseDense as usize] = None;
        }
        Self(entries)
    };

    /// Those that `image` uses.
    pub const fn for_image(image: &[u8]) -> Self {
        Self::select(KernelSet::from_image(image))
    }

    /// Those in `set` that this core can run.
    pub const fn select(set: KernelSet) -> Self {
        let mut entries = [None; _];
        let mut number = 0;
        while number < Kernel::ALL.len() {
            if set.contains(Kernel::ALL[number]) {
                entries[number] = Kernel::ALL[number].entry();
            }
            number += 1;
        }
        Self(entries)
    }

    /// Whether it has all that `image` uses.
    pub const fn can_run(&self, image: &[u8]) -> bool {
        KernelSet::from_image(image).is_subset(self.to_set())
    }

    /// Returns the kernels that it has.
    pub const fn to_set(&self) -> KernelSet {
        let (mut set, mut number) = (KernelSet::EMPTY, 0);
        while number < Kernel::ALL.len() {
            if matches!(self.0[number], Some(Entry { run: Some(_), .. })) {
                set = set.with_number(number);
            }
            number += 1;
        }
        set
    }

    pub(super) fn has(&self, number: u8) -> bool {
        self.get(number).is_some_and(|entry| entry.run.is_some())
    }

    pub(super) fn get(&self, number: u8) -> Option<&Entry> {
        *self.0.get(usize::from(number))?
    }

    pub(crate) fn front(&self, kernel: Kernel) -> Option<FrontFn> {
        self.get(kernel as u8)?.front
    }
}
