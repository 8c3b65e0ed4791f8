//! What a secret looks like in a header, a manifest or a URL.

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn of(value: &str) -> Vec<String> {
    let mut forms = vec![utf8_percent_encode(value, ESCAPED_IN_URLS).to_string()];
    // Base64 goes by threes, so its text depends on how much comes before the value, as in `user:password`.
    for before in 0..3 {
        let bytes = [&[0; 2][..before], value.as_bytes()].concat();
        // The characters that hold no bit of a neighbour.
        let own = (before * 8).div_ceil(6)..bytes.len() * 8 / 6;
        for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            forms.extend(engine.encode(&bytes).get(own.clone()).map(str::to_owned));
        }
    }
    forms
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;
    use devrag_proto::Env;

    use super::*;
    use crate::Secrets;

    #[test]
    fn an_encoded_secret_is_masked_and_found() {
        let secrets = Secrets::default();
        secrets.learn_environment(&Env::default().with("API_TOKEN", "p@ss/W0rd+9981"));
        for user in ["", "a:", "ab:", "abc:"] {
            let header = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}p@ss/W0rd+9981\n")));
            assert!(secrets.mask(&header).contains("[secret]"), "{header}");
            assert_eq!(secrets.found_in(header.as_bytes()).len(), 1, "{header}");
        }
        assert_eq!(secrets.mask("?key=p%40ss%2FW0rd%2B9981&a=1"), "?key=[secret]&a=1");
        assert!(secrets.found_in(BASE64_STANDARD.encode("p@ss/W0rd+1234").as_bytes()).is_empty());
    }
}
