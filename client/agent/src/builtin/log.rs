//! A transcript's entries as `devrag logs` shows them.

use crate::conversation::Stop;
use crate::session::announce;
use crate::text::{clipped, indented};
use crate::tools::subject;
use crate::transcript::{Entry, History};

/// The transcript has the whole.
const OUTPUT_BYTES: usize = 2 << 10;

/// `history` is that before the entry.
pub fn show(entry: &Entry, history: &History) {
    match entry {
        Entry::Prompted { text } => eprintln!("prompt: {} bytes", text.len()),
        Entry::Corrected { text } => eprintln!("correction: {text}"),
        Entry::Told { text } => eprintln!("devrag: {text}"),
        Entry::Asking { .. } => {}
        Entry::Replied(reply) => {
            let usage = reply.usage;
            let cost = usage.cost_usd.map(|dollars| format!(", ${dollars:.4}")).unwrap_or_default();
            let turn = history.turns.len() + 1;
            eprintln!("\nturn {turn} ({} tokens in, {} out{cost})", usage.input_tokens, usage.output_tokens);
            if !reply.text.trim().is_empty() {
                announce(reply.text.trim().to_owned());
            }
            if let Stop::Early(why) | Stop::Filtered(why) = &reply.stop {
                eprintln!("the reply was stopped: {why}");
            }
        }
        Entry::Refused { message } => eprintln!("refused: {message}"),
        Entry::Uncertain { message } => eprintln!("uncertain, and counted as spent: {message}"),
        Entry::Calling { .. } => {
            if let Some((_, call)) = history.next_call() {
                announce(format!("> {}", subject(call)));
            }
        }
        Entry::Returned(result) => eprint!("{}", indented(&clipped(&result.text(), OUTPUT_BYTES))),
        Entry::Compacted { summary } => {
            eprintln!("compacted: {} turns in {} bytes", history.turns.len(), summary.len())
        }
    }
}
