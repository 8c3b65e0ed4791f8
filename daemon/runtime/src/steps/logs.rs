//! Reading what a task's agents printed, a chunk at a time.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use devrag_process::files;
use devrag_proto::methods::{LogChunk, LogCursor, Logs};
use devrag_proto::{Attempt, Change, Status};

use crate::error::{Result, RuntimeError};
use crate::places::Places;
use crate::repository::Journal;

const CHUNK_BYTES: u64 = 1 << 20;

pub fn read_logs(journal: &dyn Journal, places: &Places, Logs { id, mut cursor, tail }: Logs) -> Result<LogChunk> {
    let state = journal.state();
    let record = state.get(id)?;
    let may_get_an_agent =
        record.is_ready() || record.awaits_planner() || matches!(record.status, Status::InProgress | Status::Review);
    let live = record.attempt().is_some() || state.active_run().is_some() && may_get_an_agent;

    let changelog = journal.changelog(id, &state).map_err(RuntimeError::Journal)?;
    let newest = changelog.iter().rfind(|event| matches!(event.change, Change::AttemptStarted { .. }));
    if let Some((bytes, seq)) = tail.zip(newest.map(|event| event.seq)) {
        cursor = LogCursor {
            seq,
            offset: places.log(id, seq).metadata().map_or(0, |file| file.len().saturating_sub(bytes)),
        };
    }
    for event in changelog.into_iter().filter(|event| event.seq >= cursor.seq) {
        let (Change::AttemptStarted { attempt: number, phase, slot, .. }, seq) = (event.change, event.seq) else {
            continue;
        };
        let offset = if seq == cursor.seq { cursor.offset } else { 0 };
        let path = places.log(id, seq);
        let mut bytes = read_from(&path, offset).map_err(files::failure(&path))?;
        // The rest of a character that is cut off may yet come.
        if bytes.len() as u64 == CHUNK_BYTES || record.attempt().is_some_and(|running| running.seq == seq) {
            bytes.truncate(bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len()));
        }
        if !bytes.is_empty() || seq != cursor.seq {
            let attempt = Some(Attempt { number, phase, slot, seq, started_at: event.time });
            let cursor = LogCursor { seq, offset: offset + bytes.len() as u64 };
            return Ok(LogChunk { attempt, text: String::from_utf8_lossy(&bytes).into_owned(), cursor, live });
        }
    }
    Ok(LogChunk { attempt: None, text: String::new(), cursor, live })
}

fn read_from(path: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(path) {
        Ok(mut file) => {
            file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(CHUNK_BYTES).read_to_end(&mut bytes))?
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => 0,
        Err(error) => return Err(error),
    };
    Ok(bytes)
}
