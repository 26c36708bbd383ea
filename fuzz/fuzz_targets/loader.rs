#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    sharpbit_fuzz::loader(bytes);
});
