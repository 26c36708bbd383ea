//! A symbol for each kernel. An image's table names those that it uses, and the linker drops the others.

use sharpbit_runtime::Kernels;
use sharpbit_runtime::kernels::Entry;

#[unsafe(export_name = "sharpbit_all_kernels")]
static ALL: Kernels = Kernels::ALL;

// An image stores the number of a kernel in a byte.
seq_macro::seq!(NUMBER in 0..256 {
    #[unsafe(no_mangle)]
    static sharpbit_kernel_~NUMBER: Entry = Entry::numbered(NUMBER);
});
