//! Whole nights of work against a fake world that fails, stalls, answers late and crashes. A seed decides everything.
//!
//! `SEEDS=100000` tries more of them, and `SEED=7` prints the log of one.

mod checks;
mod jobs;
mod night;
mod people;
mod repo;
mod world;

use std::collections::BTreeSet;
use std::panic::catch_unwind;

const USUAL_SEEDS: u64 = 300;

fn number_from(variable: &str) -> Option<u64> {
    Some(std::env::var(variable).ok()?.parse().unwrap())
}

#[test]
fn the_promises_hold_through_any_night() {
    let seeds = number_from("SEED").map_or(0..number_from("SEEDS").unwrap_or(USUAL_SEEDS), |seed| seed..seed + 1);
    let mut seen = BTreeSet::new();
    for seed in seeds.clone() {
        let log = catch_unwind(|| night::run(seed)).unwrap_or_else(|_| panic!("SEED={seed} fails"));
        for event in log.iter().map(|event| serde_json::json!(event)) {
            let kinds = [&event["type"], &event["cause"], &event["end"]["cause"]];
            seen.extend(kinds.into_iter().filter_map(|kind| kind.as_str().map(str::to_owned)));
            seen.extend(event.get("batch_head").map(|_| "batch".to_owned()));
        }
    }
    // A world in which none of this happens would prove nothing.
    let expected = "merge_finished batch conflict rejected waiting interrupted attempt_resumed attempt_refunded \
        run_limited push_finished push_dropped crashed stopped paused halted failed asked";
    for kind in expected.split_whitespace().filter(|_| seeds.end - seeds.start >= USUAL_SEEDS) {
        assert!(seen.contains(kind), "no seed led to {kind}");
    }
}

#[test]
fn a_seed_gives_the_same_night_every_time() {
    assert_eq!(night::run(1), night::run(1));
}
