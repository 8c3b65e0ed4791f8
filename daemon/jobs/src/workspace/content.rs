//! What is written in place of one of a checkout's files.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Content {
    pub bytes: Vec<u8>,
    /// `None` leaves that as it was. A suite may run only the scripts that are executable.
    pub is_executable: Option<bool>,
}

impl Content {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: bytes.into(), is_executable: None }
    }

    /// Of a file outside Git, whose mode is easily lost. So a script counts as executable, whatever its mode.
    pub fn read(path: &Path) -> io::Result<Self> {
        let bytes = fs::read(path)?;
        // `#![` opens an attribute in Rust.
        let is_script = bytes.starts_with(b"#!") && !bytes.starts_with(b"#![");
        Ok(Self { is_executable: (is_script || is_executable(&path.metadata()?)).then_some(true), bytes })
    }
}

pub(super) fn is_executable(file: &fs::Metadata) -> bool {
    file.permissions().mode() & 0o100 != 0
}
