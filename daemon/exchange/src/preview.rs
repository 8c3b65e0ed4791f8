//! What a dry run adds: the waves that could run in parallel, and what may go badly.

use std::collections::BTreeMap;

use devrag_engine::{Item, may_share_a_file};
use devrag_proto::Kind;

use crate::compile::Compiled;

/// Returns the keys in each wave, and warnings.
pub fn preview(Compiled { plan, .. }: &Compiled) -> (Vec<Vec<String>>, Vec<String>) {
    let mut rounds: BTreeMap<usize, Vec<&Item>> = BTreeMap::new();
    for (item, wave) in
        plan.items.iter().zip(&plan.schedule.waves).filter(|(it, _)| it.status.is_open() && it.spec.kind != Kind::Epic)
    {
        rounds.entry(*wave).or_default().push(item);
    }
    let vague = rounds.values().flatten().filter(|item| item.spec.criteria.is_empty());
    let mut warnings: Vec<_> =
        vague.map(|item| item.says("it has no criteria, so a review has nothing to go by")).collect();
    warnings.extend(rounds.values().flat_map(|round| overlaps(round)));
    (rounds.values().map(|round| round.iter().map(|item| item.origin.key.clone()).collect()).collect(), warnings)
}

/// Two globs overlap where the path that one starts with lies within the other's. Sorted so, one pass finds them.
fn overlaps(round: &[&Item]) -> Vec<String> {
    let mut globs: Vec<_> =
        round.iter().flat_map(|item| item.spec.scope.iter().map(move |glob| (stem(glob), glob, *item))).collect();
    globs.sort_by(|a, b| a.0.cmp(&b.0));
    let (mut warnings, mut enclosing) = (Vec::new(), Vec::<&(Vec<&str>, &String, &Item)>::new());
    for entry @ (path, glob, item) in &globs {
        while enclosing.pop_if(|(outer, ..)| !path.starts_with(outer)).is_some() {}
        let clashes =
            |(_, outer, other): &&&(_, &String, &Item)| other.origin != item.origin && may_share_a_file(outer, glob);
        if let Some((_, outer, other)) = enclosing.iter().rev().take(NEIGHBOURS).find(clashes) {
            warnings.push(item.says(format_args!(
                "its scope {glob} overlaps {outer} of {}, which may run beside it",
                other.origin.key
            )));
        }
        enclosing.push(entry);
    }
    warnings
}

/// Keeps the search linear where thousands of tasks share a folder.
const NEIGHBOURS: usize = 64;

fn stem(glob: &str) -> Vec<&str> {
    glob.split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .take_while(|part| !part.contains(['*', '?', '[', '{']))
        .collect()
}
