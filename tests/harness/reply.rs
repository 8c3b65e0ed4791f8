//! What a command printed, with the envelope's shape checked each time that it is read.

use std::process::Command;

use serde_json::Value;

#[derive(Debug)]
pub struct Reply {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Reply {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn envelope(&self) -> Value {
        let envelope: Value = serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no envelope: {self:?}"));
        let mut sorted = envelope.clone();
        sorted.sort_all_objects();
        let escaped =
            |c: char| if devrag_proto::steers_a_terminal(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
        assert_eq!(
            format!("{sorted}\n").chars().map(escaped).collect::<String>(),
            self.stdout,
            "one line, with sorted keys"
        );
        assert_eq!(envelope["status"] == "error", matches!(self.code, 1 | 2), "{self:?}");
        envelope
    }

    #[track_caller]
    pub fn data(&self, code: i32) -> Value {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self.envelope()["data"].take()
    }

    #[track_caller]
    pub fn error(&self, kind: &str) -> String {
        let error = self.envelope()["error"].take();
        assert_eq!(error["type"], kind, "{}", self.stdout);
        error["message"].as_str().unwrap().to_owned()
    }
}
