//! Any bytes go through the preprocessor, the parser and the rewriter with no panic and no hang.
//!
//! `cargo fuzz run --sanitizer none front_end -- -max_total_time=600 -max_len=8192 -timeout=20`

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Ok(analysis) = uberkernel::internals::analyse(text) {
        std::hint::black_box(analysis.rewrite());
    }
});
