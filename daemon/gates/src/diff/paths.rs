//! What a file is for, by its path.

use super::code::text;
use super::language;

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}

/// Whether the file is wholly tests, their helpers or their data.
pub fn is_test_file(path: &str) -> bool {
    let by_place = text!(
        r"(^|/)(tests?|__tests__|__mocks__|__snapshots__|__fixtures__|test[-_]?data|test[-_]?(utils?|helpers?)|e2e)/",
        // Inside a package, `test.py` is often product code, such as a test client.
        r"|^test\.py$|(^|/)(test_[^/]*|[^/]*_test|tests|conftest)\.py$|_test\.go$",
        r"|(^|/)(tests?|[^/]*_tests?|test_(utils?|helpers?))\.rs$",
        r"|(^|/)(([^/]*[._-])?test|[^/]*[._-]spec|[^/]*\.test-d|test-[^/]*)\.[cm]?[jt]sx?$|(^|/)spec/.*\.[cm]?[jt]sx?$",
        r"|(^|/)(tests?|test_[^/]*|[^/]*_(test|spec))\.(c|cc|cpp|rb|sh)$",
        r"|\.(snap|snapshot|golden|ambr)$"
    );
    by_place.is_in(path) || language::of(path).is_none() && text!(r"(^|/)(fixtures|goldens?)/").is_in(path)
}

/// Rust has tests in the product's files too.
pub fn may_hold_tests(path: &str) -> bool {
    is_test_file(path) || path.ends_with(".rs")
}

/// Whether the file is production code in a language that is understood.
pub fn is_source_file(path: &str) -> bool {
    language::of(path).is_some() && !is_test_file(path) && !is_tool_config(path)
}

fn is_tool_config(path: &str) -> bool {
    let config = text!(
        r"(^|/)(setup|noxfile|sitecustomize|usercustomize|docs?/conf)\.py$|(^|/)\.[^/]*$|^\.[^/]*/",
        r"|(\.(config|conf)|(^|/)((jest|vitest)\.(setup|workspace)|setupTests|[gG]ulpfile|Gruntfile))\.[cm]?[jt]s$"
    );
    config.is_in(path) || is_build_script(path)
}

pub fn is_build_script(path: &str) -> bool {
    file_name(path) == "build.rs" && !text!(r"(^|/)(src|tests)/").is_in(path)
}

/// Whether the file is part of the product, in any language. Tests are not expected for what only shows or times it.
pub fn is_product(path: &str) -> bool {
    const OTHER_LANGUAGES: &str = "c h cc cpp hpp cs java kt scala swift rb php ex hs ml zig lua vue svelte pyx";
    let is_other = path.rsplit_once('.').is_some_and(|(_, end)| OTHER_LANGUAGES.split(' ').any(|known| known == end));
    let is_showcase = text!(r"^docs?/|(^|/)(examples?|bench|benches|benchmarks?|fuzz)/|\.d\.[cm]?ts$").is_in(path);
    (is_source_file(path) || is_other && !is_test_file(path)) && !is_showcase
}

pub fn is_prose(path: &str) -> bool {
    let prose = text!(
        r"(?i)(^|/)(readme|licen[cs]e|notice)([^/]*\.(md|mdx|markdown|rst|txt|adoc|org|mit|bsd|apache|\d+))?$",
        r"|(^|/)licen[cs]e[-_](mit|apache|bsd|[al]?gpl|mpl|isc|zlib)[-\d]*$",
        r"|(^|/)\.git(keep|ignore|attributes)$|^(docs?/|change).*\.(md|rst)$"
    );
    prose.is_in(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn test_py_holds_tests_only_at_the_top() {
        assert!(is_test_file("test.py") && is_product("src/web/test.py"));
    }
}
