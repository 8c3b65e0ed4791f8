//! Whole lines from output that comes in chunks, in bounded memory.

/// Longer than any report. A longer line is cut, and so is no JSON.
const LINE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
}

impl Lines {
    /// Calls `each` for every line that `bytes` completes, unless it is blank.
    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&[u8])) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial.extend(&piece[..piece.len().min(LINE_BYTES - self.partial.len())]);
            if piece.ends_with(b"\n") {
                let line = self.partial.trim_ascii();
                if !line.is_empty() {
                    each(line);
                }
                self.partial.clear();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_joined_across_chunks_and_bounded() {
        let (mut lines, mut lengths) = (Lines::default(), Vec::new());
        for chunk in [&b"ab"[..], b"c\r\n\n \nd", &vec![b'x'; 2 * LINE_BYTES], b"\ne\n"] {
            lines.push(chunk, |line| lengths.push(line.len()));
        }
        assert_eq!(lengths, [3, LINE_BYTES, 1]);
    }
}
