//! As `scripts/fuzz` builds it, this puts the seeds of the target `TARGET` in the folder `CORPUS` and fuzzes it.
//! With no such target, or in any other build, it lists the targets.

#![cfg_attr(fuzzing, no_main)]
#![allow(unexpected_cfgs, reason = "scripts/fuzz sets `fuzzing`")]

use erelong_fuzz::TARGETS;

fn main() {
    TARGETS.iter().for_each(|(name, _)| println!("{name}"));
}

#[cfg(fuzzing)]
mod fuzzer {
    use std::path::PathBuf;
    use std::sync::LazyLock;
    use std::{env, fs, process};

    use erelong_fuzz::{TARGETS, Target};

    static TARGET: LazyLock<Target> = LazyLock::new(|| {
        let wanted = env::var("TARGET").unwrap_or_default();
        let Some((_, prepare)) = TARGETS.iter().find(|(name, _)| *name == wanted) else {
            super::main();
            process::exit(if wanted.is_empty() { 0 } else { 2 });
        };
        prepare()
    });

    libfuzzer_sys::fuzz_target!(
        init: {
            for (number, seed) in TARGET.seeds.iter().enumerate() {
                let corpus = PathBuf::from(env::var_os("CORPUS").expect("CORPUS names a folder"));
                fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
            }
        },
        |input: &[u8]| {
            (TARGET.accepts)(input);
        }
    );
}
