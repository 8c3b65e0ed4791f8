//! Names made from titles: `[a-z0-9]` and single hyphens, none at either end.

/// `None` where nothing is left. It is cut at a word where that keeps at least half.
pub fn slug(title: &str, max_length: usize) -> Option<String> {
    let ascii = deunicode::deunicode_with_tofu(title, " ").to_ascii_lowercase().replace(['\'', '`'], "");
    let words: Vec<_> = ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = words.join("-");
    if slug.len() > max_length {
        let last_gap = slug[..=max_length].rfind('-').filter(|at| *at >= max_length / 2);
        slug.truncate(last_gap.unwrap_or(max_length));
    }
    Some(slug).filter(|slug| !slug.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_script_becomes_plain_words() {
        for (title, expected) in [
            ("  Fix:  the__login/page!! ", Some("fix-the-login-page")),
            ("Don’t and don't", Some("dont-and-dont")),
            ("Größe ändern", Some("grosse-andern")),
            ("../x.lock", Some("x-lock")),
            ("?! …", None),
        ] {
            assert_eq!(slug(title, 50).as_deref(), expected);
        }
    }

    #[test]
    fn every_length_gives_a_whole_slug() {
        assert_eq!(slug("alpha beta gamma", 12).unwrap(), "alpha-beta");
        for length in 1..20 {
            let slug = slug("a bb 修复 dddddddddd", length).unwrap();
            assert!(slug.len() <= length && slug.split('-').all(|word| !word.is_empty()), "{slug}");
        }
    }
}
