//! Gives libFuzzer's inputs to the property that `PARSER` names. With `SEED_CORPUS` it only writes every parser's
//! samples into that folder.

#![no_main]

use std::path::Path;
use std::sync::OnceLock;
use std::{env, fs, process};

static PROPERTY: OnceLock<fn(&str)> = OnceLock::new();

libfuzzer_sys::fuzz_target!(init: start(), |bytes: &[u8]| PROPERTY.get().unwrap()(&String::from_utf8_lossy(bytes)));

fn start() {
    let parsers = [
        devrag_agents::fuzzing::PARSERS,
        devrag_exchange::fuzzing::PARSERS,
        devrag_executor::fuzzing::PARSERS,
        devrag_forge::fuzzing::PARSERS,
        devrag_gates::fuzzing::PARSERS,
        devrag_jobs::fuzzing::PARSERS,
    ]
    .concat();
    if let Some(corpus) = env::var_os("SEED_CORPUS") {
        for (name, samples, _) in parsers {
            let folder = Path::new(&corpus).join(name);
            fs::create_dir_all(&folder).unwrap();
            for (at, sample) in samples().iter().enumerate() {
                fs::write(folder.join(format!("sample-{at}")), sample).unwrap();
            }
            println!("{name}");
        }
        process::exit(0);
    }
    let wanted = env::var("PARSER").unwrap_or_default();
    let Some((.., property)) = parsers.iter().find(|(name, ..)| *name == wanted) else {
        let names: Vec<_> = parsers.iter().map(|(name, ..)| *name).collect();
        eprintln!("there is no parser {wanted:?}; set PARSER to one of: {}", names.join(", "));
        process::exit(2);
    };
    PROPERTY.set(*property).unwrap();
}
