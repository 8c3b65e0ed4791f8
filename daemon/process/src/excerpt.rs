//! The start and the end of output of any size.

use std::collections::VecDeque;
use std::fmt;

#[derive(Debug)]
pub struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    head_bytes: usize,
    tail_bytes: usize,
    left_out: usize,
}

impl Excerpt {
    pub fn new(head_bytes: usize, tail_bytes: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), head_bytes, tail_bytes, left_out: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_bytes - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.tail_bytes);
        self.tail.drain(..excess);
        self.left_out += excess;
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = self.head.clone();
        if self.left_out > 0 {
            bytes.extend(format!("\n[{} bytes left out]\n", self.left_out).bytes());
        }
        bytes.extend(&self.tail);
        bytes
    }

    pub fn of(bytes: &[u8]) -> Self {
        let mut excerpt = Self::default();
        excerpt.push(bytes);
        excerpt
    }
}

/// Sized for an error message or a prompt. Most programs say what went wrong last.
impl Default for Excerpt {
    fn default() -> Self {
        Self::new(1 << 10, 5 << 10)
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(String::from_utf8_lossy(&self.bytes()).trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_both_ends_and_counts_the_middle() {
        let mut excerpt = Excerpt::new(2, 3);
        excerpt.push("aé".as_bytes());
        assert_eq!(excerpt.to_string(), "aé");
        excerpt.push(b"cdefg");
        assert_eq!(excerpt.to_string(), "a\u{fffd}\n[3 bytes left out]\nefg");
    }
}
