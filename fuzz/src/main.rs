//! One libFuzzer program for every target. `FUZZ_TARGET` chooses; without it, the names are printed.

#![no_main]

mod targets;

#[path = "targets/frames.rs"]
mod frames;
#[path = "targets/proxy.rs"]
mod proxy;
#[path = "targets/store_url.rs"]
mod store_url;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use targets::Target;

static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let all = || targets::ALL.iter().chain([&frames::TARGET, &proxy::TARGET, &store_url::TARGET]);
    let wanted = env::var("FUZZ_TARGET").ok();
    all().find(|target| Some(target.name) == wanted.as_deref()).unwrap_or_else(|| {
        println!("{}", all().map(|target| target.name).collect::<Vec<_>>().join(" "));
        process::exit(if wanted.is_some() { 2 } else { 0 })
    })
});

fn write_seeds() {
    let seeds = (CHOSEN.seeds)();
    let Some(folder) = env::var_os("FUZZ_SEEDS") else { return };
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(Path::new(&folder).join(format!("seed-{number}")), seed)
            .expect("the corpus can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (CHOSEN.run)(input);
});
