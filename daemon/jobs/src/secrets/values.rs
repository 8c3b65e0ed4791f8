//! Which values count as secrets: in the environment by their variable's name, and in an included file by their look.

use devrag_proto::Env;

/// A shorter value would be found in harmless text.
const SHORTEST: usize = 6;
/// For a value whose name does not say that it is secret.
const SHORTEST_UNNAMED: usize = 8;
const SHORTEST_TOKEN: usize = 16;

const NAME_PARTS: [&str; 8] =
    ["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "WEBHOOK", "TOKEN"];
const NAME_WORDS: [&str; 10] = ["KEY", "KEYS", "PASS", "PW", "PWD", "PAT", "AUTH", "AUTHORIZATION", "DSN", "COOKIE"];
/// They look like the names of secrets, and are not.
const OTHER_NAMES: [&str; 4] = ["TOKENS", "TOKENIZER", "GIT_CONFIG_KEY_", "PUBLIC_KEY"];
/// A name that ends so says something about a secret, and is none.
const OTHER_ENDINGS: [&str; 12] =
    ["PROVIDER", "TYPE", "METHOD", "MODE", "NAME", "URL", "DOMAIN", "HOST", "HEADER", "PREFIX", "ALGORITHM", "EXPIRY"];
/// What development set-ups use for a password. Masking them would garble ordinary text.
const PLACEHOLDERS: [&str; 12] = [
    "password",
    "postgres",
    "secret",
    "changeme",
    "example",
    "testing",
    "default",
    "enabled",
    "disabled",
    "required",
    "development",
    "localhost",
];

pub fn in_environment(env: &Env) -> Vec<String> {
    let mut found = Vec::new();
    for (name, value) in &env.0 {
        found.extend(url_password(value));
        found.extend(inner_settings(value));
        if is_secret_name(name) && name != "PWD" {
            found.extend(value.lines().map(str::trim).filter(|line| is_credential(line)));
        }
    }
    // Output is masked by the line.
    let lines = found.into_iter().flat_map(|value| value.split(['\n', '\r']));
    lines.filter(|line| line.len() >= SHORTEST).map(str::to_owned).collect()
}

/// The file may have any format with one setting on a line, or be a bare key.
pub fn in_file(text: &str) -> Vec<String> {
    let (mut found, text) = (Vec::new(), text.trim_start_matches('\u{feff}').trim());
    for line in text.split(['\n', '\r']).map(str::trim) {
        let words = line.split(|c: char| c.is_whitespace() || "\"'`,;=:()[]{}<>?&".contains(c));
        found.extend(words.filter(|word| is_token(word)));
        found.extend(url_password(line));
        found.extend(inner_settings(line));
        match setting(line) {
            Some((name, value)) if is_secret_name(name) && is_credential(value) => found.push(value),
            // Too short to be known by itself.
            Some((name, value)) if is_secret_name(name) && (1..SHORTEST).contains(&value.len()) => found.push(line),
            Some((_, value)) if !is_ordinary(value) => found.push(value),
            None if line == text && is_credential(line) && !line.contains([' ', '#']) => found.push(line),
            _ => {}
        }
    }
    found.sort_unstable();
    found.dedup();
    found.into_iter().filter(|value| value.len() >= SHORTEST).map(str::to_owned).collect()
}

/// The secrets among several settings on one line, as in JSON, a connection string or a `.netrc`.
fn inner_settings(line: &str) -> Vec<&str> {
    let named = line.split([';', ',', '&', '?', '{', '}']).filter(|part| part.len() < line.len()).filter_map(setting);
    let mut found: Vec<&str> =
        named.filter(|(name, _)| is_secret_name(name)).map(|(_, value)| value.trim_end_matches(['"', '\''])).collect();
    let words: Vec<&str> = line.split_whitespace().collect();
    if words.first().is_some_and(|first| ["machine", "default", "login", "password"].contains(first)) {
        found.extend(words.windows(2).filter(|pair| pair[0] == "password").map(|pair| pair[1]));
    }
    found.retain(|value| is_credential(value));
    found
}

/// `NAME=value`, `name: value`, `"name": "value",` and the like, also where it is commented out.
fn setting(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches(['#', '-', ' ']).trim_start_matches("export ");
    // The names in an `.npmrc` start with an address.
    let (name, value) = if line.starts_with("//") { line.split_once('=') } else { line.split_once(['=', ':']) }?;
    let (name, value) = (name.trim().trim_matches(['"', '\'']), value.trim());
    if name.is_empty() || name.contains(char::is_whitespace) {
        return None;
    }
    match value.chars().next().filter(|first| ['"', '\''].contains(first)) {
        Some(quote) => Some((name, value[1..].rsplit_once(quote).map_or(&value[1..], |(inside, _)| inside))),
        None => Some((name, value.split(" #").next().unwrap_or(value).trim_end().trim_end_matches(','))),
    }
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let has_word = name.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| NAME_WORDS.contains(&word));
    let looks_secret = has_word || NAME_PARTS.iter().any(|part| name.contains(part));
    let only_describes = OTHER_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.contains("WEBHOOK");
    looks_secret && !only_describes && !OTHER_NAMES.iter().any(|part| name.contains(part))
}

/// As opposed to the path of a file that holds one, the first line of a PEM block, or a placeholder.
fn is_credential(value: &str) -> bool {
    let is_path = value.starts_with(['/', '~', '.']) && !is_token(value)
        || value.starts_with('/') && std::fs::exists(value).is_ok_and(|exists| exists);
    let is_placeholder = PLACEHOLDERS.contains(&value.to_ascii_lowercase().as_str()) || value.starts_with("${");
    value.len() >= SHORTEST && !is_path && !is_placeholder && !value.starts_with("-----")
}

/// A word, a number, a sentence, a path or a local address, which code may well repeat.
fn is_ordinary(value: &str) -> bool {
    let is_word = value.len() < SHORTEST_TOKEN && value.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    let is_number = value.chars().all(|c| c.is_ascii_digit() || ".:-".contains(c));
    let is_local = ["localhost", "127.0.0.1", "0.0.0.0", "sqlite:"].iter().any(|host| value.contains(host));
    value.len() < SHORTEST_UNNAMED || is_word || is_number || is_local || value.contains(' ') || !is_credential(value)
}

/// A long run of letters and digits, as keys are.
fn is_token(word: &str) -> bool {
    let is_random = |part: &str| {
        part.len() >= SHORTEST_TOKEN && part.contains(char::is_numeric) && part.contains(char::is_alphabetic)
    };
    word.split(['/', '.']).any(is_random)
}

/// That of `scheme://user:password@host`.
fn url_password(text: &str) -> Option<&str> {
    let authority = text.split_once("://")?.1.split('/').next()?;
    let user = authority.rsplit_once('@')?.0;
    match user.split_once(':') {
        Some((_, password)) => Some(password).filter(|password| is_credential(password)),
        None => Some(user).filter(|user| is_token(user)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_secret_by_its_name_or_by_a_password_in_its_url() {
        for (name, value, expected) in [
            ("GITHUB_TOKEN", "made-up-value", Some("made-up-value")),
            ("PGPASSWORD", "swordfish", Some("swordfish")),
            ("npm_config__authToken", "made-up-value", Some("made-up-value")),
            ("DATABASE_URL", "postgres://app:made-up-value@db/app", Some("made-up-value")),
            ("DATABASE_URL", "postgres://postgres:postgres@db/app", None),
            ("DB", "Server=db;Password=made-up-value\nPort", Some("made-up-value")),
            ("MYSQL_PWD", "swordfish", Some("swordfish")),
            ("AUTH_PROVIDER", "github", None),
            ("SSH_AUTH_SOCK", "/run/user/1000/keyring/ssh", None),
            ("GIT_AUTHOR_NAME", "Somebody Else", None),
            ("GIT_CONFIG_KEY_0", "safe.directory", None),
            ("MAX_TOKENS", "1000000", None),
        ] {
            assert_eq!(in_environment(&Env::default().with(name, value)), Vec::from_iter(expected), "{name}");
        }
    }

    #[test]
    fn a_file_gives_the_same_value_however_it_is_written() {
        for text in [
            "STRIPE=made-up-value",
            "\u{feff}export STRIPE='made-up-value' # live\r\n",
            "# Live\rSTRIPE=made-up-value\rPORT=1\r",
            "  stripe: made-up-value\n",
            "{\n  \"stripe\": \"made-up-value\",\n}",
            "stripe = \"made-up-value\"",
            "//registry.example/:_authToken=made-up-value",
            "made-up-value\n",
            "\u{feff}made-up-value",
            r#"{"user": "app", "password": "made-up-value", "port": 1}"#,
            "machine example.invalid login app password made-up-value",
            "DB=\"Server=localhost;Password=made-up-value\"",
        ] {
            assert_eq!(in_file(text), ["made-up-value"], "{text:?}");
        }
    }

    #[test]
    fn many_blank_lines_take_linear_time() {
        assert_eq!(in_file(&format!("made-up-value{}", "\n".repeat(200_000))), ["made-up-value"]);
    }

    #[test]
    fn ordinary_settings_are_no_secrets() {
        let text =
            "# Copy me\nNODE_ENV=development\nPORT=3000\nAPI=http://localhost:3000/v1\nDIR=./uploads/tmp\nKEY=\n";
        assert_eq!(in_file(text), [""; 0]);
    }
}
