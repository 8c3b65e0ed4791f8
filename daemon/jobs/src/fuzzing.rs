//! What holds for any file of secrets, and for any output that is masked.

use devrag_proto::Env;

use crate::fuzz::{Parser, owned};
use crate::secrets::values;
use crate::{MaskedStream, Secrets};

pub const PARSERS: &[Parser] = &[("secrets", || owned(&SAMPLES), secrets)];

const SAMPLES: [&str; 3] = [
    "PORT=1\nexport API_KEY='mk_4fQ9zT1xLw7Rb2Nc8Vd5' # live\r\nPASS=swordfish\nswordfishing\n",
    "DB=\"Server=db;Password=made-up-value\"\nURL=postgres://app:p4ssw0rd@db/app\n",
    "{\"user\": \"app\", \"token\": \"sword\\\"fish\"}\nmachine example.invalid login app password made-up-value",
];

/// The text is a file, the value of a variable, and then the output of a job that prints it.
fn secrets(text: &str) {
    let found = [values::in_file(text), values::in_environment(&Env::default().with("SETTINGS", text))].concat();
    let secrets = Secrets::default();
    secrets.learn(found.clone());
    for value in &found {
        assert!(text.contains(value) && !value.contains('\n'), "{value:?}");
        assert_eq!(secrets.mask(value), "[secret]", "{value:?}");
    }
    let whole = secrets.mask(text);
    for size in [1, 7, 23, text.len() / 2 + 1] {
        let mut stream = MaskedStream::new(secrets.clone());
        let mut output: Vec<u8> = text.as_bytes().chunks(size).flat_map(|chunk| stream.push(chunk)).collect();
        output.extend(stream.finish());
        assert_eq!(String::from_utf8_lossy(&output), whole, "in chunks of {size}");
    }
}

#[test]
fn the_properties_hold_for_fuzzed_samples() {
    crate::fuzz::fuzz_each(PARSERS);
}
