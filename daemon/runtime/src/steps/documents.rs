//! The lints of a plan and of a specification. They run before any reviewer is paid.

use devrag_engine::Record;
use devrag_gates::diff::{is_test_file, tests_in};
use devrag_gates::{PathGlobs, TestId};
use devrag_git::TreeId;
use devrag_proto::{CommitId, Phase, Proposal, Specification};

use crate::context::RepoContext;
use crate::error::Result;

/// More are of no help to whoever fixes them.
const FINDINGS: usize = 40;
const CITATIONS: usize = 200;

/// What it proposes, or all that is wrong with it. `None` in a phase whose document is only read by people and agents.
pub fn lint(
    context: &RepoContext,
    record: &Record,
    phase: Phase,
    base: &CommitId,
    text: &str,
) -> Result<Option<Result<Proposal, String>>> {
    let most = phase.document_bytes();
    if text.len() > most {
        return Ok(Some(Err(format!("it has {} bytes, and may have {most}", text.len()))));
    }
    let text = &context.repo.secrets.mask(text);
    Ok(match phase {
        Phase::Plan => Some(devrag_exchange::read_plan(text).map(Proposal::Plan)),
        Phase::Spec => Some(match devrag_exchange::read_specification(text) {
            Ok(specification) => check(context, record, &context.git.tree_of(base)?, specification)?,
            Err(why) => Err(why),
        }),
        _ => None,
    })
}

fn check(
    context: &RepoContext,
    record: &Record,
    tree: &TreeId,
    specification: Specification,
) -> Result<Result<Proposal, String>> {
    if specification.cite.len().max(specification.test_edits.len()).max(specification.scope.len()) > CITATIONS {
        return Ok(Err(format!("cite, test_edits and scope may each have {CITATIONS} entries")));
    }
    let mut findings = uncovered(record, &specification);
    findings.extend(missing_citations(context, tree, &specification)?);
    findings.extend(missing_tests(context, tree, &specification)?);
    findings.extend(misfit_scope(context, record, tree, &specification)?);
    findings.truncate(FINDINGS);
    Ok(if findings.is_empty() { Ok(Proposal::Specification(specification)) } else { Err(findings.join("\n")) })
}

fn uncovered(record: &Record, Specification { summary, behaviour, questions, .. }: &Specification) -> Vec<String> {
    let (count, mut findings) = (record.spec.criteria.len(), Vec::new());
    let texts = behaviour.iter().map(|behaviour| &behaviour.text).chain(questions).chain([summary]);
    if texts.into_iter().any(|text| text.trim().is_empty()) {
        findings.push("the summary, a question or a behaviour's text is blank".to_owned());
    }
    if behaviour.is_empty() && questions.is_empty() {
        findings.push("behaviour: there is none".to_owned());
    }
    let named = || behaviour.iter().flat_map(|behaviour| behaviour.criteria.iter().copied());
    for number in named().filter(|number| !(1..=count).contains(number)) {
        findings.push(format!("behaviour: there is no criterion {number}; the task has {count}, numbered from 1"));
    }
    // The answer may decide what the behaviour is.
    for (number, text) in (1..).zip(&record.spec.criteria).filter(|_| questions.is_empty()) {
        if !named().any(|named| named == number) {
            findings.push(format!("behaviour: none covers criterion {number}, {text:?}"));
        }
    }
    findings
}

fn missing_citations(context: &RepoContext, tree: &TreeId, specification: &Specification) -> Result<Vec<String>> {
    let mut findings = Vec::new();
    for citation in specification.cite.iter().filter(|citation| !citation.new) {
        let (file, advice) =
            (citation.file.trim_start_matches("./"), "correct it, or say `new = true` if the work is to make it");
        if !is_a_plain_path(file) || !context.git.tracks(tree, file.trim_end_matches('/'))? {
            findings.push(format!("cite: the base has no {file}; {advice}"));
        } else if let Some(symbol) = &citation.symbol
            && !has_symbol(&String::from_utf8_lossy(&context.git.read_file(tree, file)?.unwrap_or_default()), symbol)
        {
            findings.push(format!("cite: {file} has no `{symbol}`; {advice}"));
        }
    }
    Ok(findings)
}

fn is_a_plain_path(path: &str) -> bool {
    path.trim_end_matches('/').split('/').all(|part| !["", ".", ".."].contains(&part) && !part.contains('\0'))
}

/// Each of its words as a whole one, since `Cart.total` and `Cart::total` are declared in two places.
fn has_symbol(source: &str, symbol: &str) -> bool {
    let words = |text| str::split(text, |c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let mut wanted = words(symbol.split('(').next().unwrap_or(symbol)).peekable();
    wanted.peek().is_some() && wanted.all(|wanted| words(source).any(|word| word == wanted))
}

fn missing_tests(context: &RepoContext, tree: &TreeId, specification: &Specification) -> Result<Vec<String>> {
    let mut findings = Vec::new();
    for id in &specification.test_edits {
        let Some(test) = TestId::parse(id).filter(|test| is_a_plain_path(test.file)) else {
            findings.push(format!("test_edits: {id:?} is not of the form file::name"));
            continue;
        };
        let (file, source) = (test.file, context.git.read_file(tree, test.file)?.unwrap_or_default());
        // The tests of other languages are known only as text.
        let is_written = tests_in(file, &source).is_empty()
            && is_test_file(file)
            && has_symbol(&String::from_utf8_lossy(&source), test.name);
        match test.count_in(&source) {
            0 if !is_written => {
                findings.push(format!("test_edits: the base has no test {id}; a new test needs no entry"))
            }
            0 | 1 => {}
            _ => findings.push(format!("test_edits: {id} names several tests; write file::class::name")),
        }
    }
    Ok(findings)
}

fn misfit_scope(
    context: &RepoContext,
    record: &Record,
    tree: &TreeId,
    specification: &Specification,
) -> Result<Vec<String>> {
    let (given, own) = (record.given_scope(), &specification.scope);
    let (outer, inner) = match PathGlobs::new(given).and_then(|outer| Ok((outer, PathGlobs::new(own)?))) {
        Ok(both) => both,
        Err(error) => return Ok(vec![format!("scope: {error}")]),
    };
    let (mut findings, files) = (Vec::new(), if given.is_empty() { Vec::new() } else { context.git.files(tree)? });
    for glob in own.iter().filter(|glob| !given.contains(glob)) {
        let one = PathGlobs::new(std::slice::from_ref(glob)).unwrap_or_default();
        // As a path, it stands for the files that do not exist yet.
        let path = glob.trim_start_matches("./").trim_matches('/').replace("**", "*/*");
        // Of a glob with alternatives, only the last would be looked at.
        let is_for_tests = is_test_file(&path) && !glob.contains('{');
        let is_within = is_for_tests || outer.matches(&path) || outer.matches(&format!("{path}/*"));
        if !is_within || files.iter().any(|(file, _)| one.matches(file) && !outer.matches(file) && !is_test_file(file))
        {
            findings.push(format!("scope: {glob} is wider than the task's scope, {}", given.join(", ")));
        }
    }
    let made = specification.cite.iter().filter(|citation| citation.new).map(|it| it.file.trim_start_matches("./"));
    let may_change = |file: &str| is_test_file(file) || inner.matches(file) && outer.matches(file);
    for file in made.filter(|file| !may_change(file)) {
        findings.push(format!("scope: it leaves out {file}, in which the work is to make something"));
    }
    Ok(findings)
}
