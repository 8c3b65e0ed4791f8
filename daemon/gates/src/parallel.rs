//! Spreading work on many files over the cores.

use std::{panic, thread};

/// Fewer are not worth a thread.
const LEAST_PER_THREAD: usize = 64;

/// The results are in the order of the items.
pub(crate) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let map_all = |items: &[T]| Vec::from_iter(items.iter().map(&work));
    if items.len() <= LEAST_PER_THREAD {
        return map_all(items);
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let shares = items.chunks(items.len().div_ceil(cores).max(LEAST_PER_THREAD));
    thread::scope(|scope| {
        let threads: Vec<_> = shares.map(|share| scope.spawn(|| map_all(share))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap_or_else(|why| panic::resume_unwind(why))).collect()
    })
}
