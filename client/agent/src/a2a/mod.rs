//! A remote agent that speaks A2A 1.0. It gets the prompt and the source, and gives a patch or a verdict.
//!
//! A2A has no idempotent send, so each is recorded first, in a context that is ours alone, where it can be found again.

mod answer;
mod remote;
mod source;

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use devrag_proto::AttemptEnd;
use devrag_proto::agent::{Assignment, BuiltinSettings, Ending};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::answer::words_of;
use self::remote::{Fault, Remote, TASK_NOT_FOUND};
use crate::session::{FAREWELL_TIME, Result, Session, announce, entries};
use crate::text::{headline, random_id};

const FIRST_POLL: Duration = Duration::from_millis(100);
const LONGEST_POLL: Duration = Duration::from_secs(5);
/// For calls that change nothing, and for finding a message that may still be on its way.
const TRIES: u32 = 4;

const AS_A_WORKER: &str = "\n\n## You are working remotely\n\nThe checkout is in the attached `source.tar.gz`, and you \
    cannot give devrag's commands. Return your whole change as an artifact of type `text/x-diff`: a unified diff against \
    those files, as `git diff --binary` makes it. Give the outcome as a data part, or as the last line of a text part.";
const AS_A_READER: &str = "\n\n## You are working remotely\n\nThe checkout is in the attached `source.tar.gz`, and you \
    cannot give devrag's commands. Give the outcome as a data part, or as the last line of a text part.";

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
enum Entry {
    /// A message is about to be sent; with `task`, as the answer to that task's question.
    Sending { context: String, message: String, task: Option<String>, prompt: String },
    /// The last message has arrived, and this task has it.
    Accepted { task: String },
    /// The task waits for an answer, and a human has been asked.
    Asked { context: String, task: String },
    /// Nothing is under way any more.
    Closed { why: String },
}

struct Exchange<'a> {
    session: &'a Session,
    remote: Remote,
    assignment: &'a Assignment,
}

pub fn examine(session: &Session, address: &str, settings: &BuiltinSettings) -> Result<String> {
    Ok(format!("{} speaks A2A 1.0", Remote::discover(session, address, settings.reply_time)?.name))
}

pub fn work(session: &Session, address: &str, settings: &BuiltinSettings, assignment: &Assignment) -> Result<String> {
    let exchange = Exchange { session, remote: Remote::discover(session, address, settings.reply_time)?, assignment };
    let earlier: Vec<Entry> = entries(&assignment.earlier.transcript).map_err(Ending::failed)?;
    let sent = earlier.iter().rev().find(|entry| matches!(entry, Entry::Sending { .. }));
    let is_current = matches!(sent, Some(Entry::Sending { prompt, .. }) if *prompt == assignment.prompt);
    let task = match earlier.last() {
        Some(Entry::Sending { context, message, task, .. }) => {
            Some(exchange.find(context, message, task.as_deref())?)
        }
        Some(Entry::Accepted { task }) => Some(task.clone()),
        Some(Entry::Asked { context, task }) => return exchange.send(context.clone(), Some(task.clone())),
        Some(Entry::Closed { .. }) | None => None,
    };
    match task {
        Some(task) if is_current => {
            announce(format!("picking up the remote task {task}"));
            return exchange.follow(&task, true);
        }
        Some(task) => exchange.cancel(&task, "its instructions have changed")?,
        None => {}
    }
    exchange.send(random_id(), None)
}

impl Exchange<'_> {
    fn send(&self, context: String, task: Option<String>) -> Result<String> {
        let Assignment { prompt, may_write, .. } = self.assignment;
        let (archive, id) = (source::archive(self.session)?, random_id());
        let text = format!("{prompt}{}", if *may_write { AS_A_WORKER } else { AS_A_READER });
        let file = json!({"raw": BASE64_STANDARD.encode(&archive), "filename": "source.tar.gz", "mediaType": "application/gzip"});
        let mut message =
            json!({"messageId": id, "contextId": context, "role": "ROLE_USER", "parts": [{"text": text}, file]});
        if context.is_empty() {
            message.as_object_mut().map(|members| members.remove("contextId"));
        }
        if let Some(task) = &task {
            message["taskId"] = json!(task);
        }
        self.session.ensure_not_stopped()?;
        self.session.record(&Entry::Sending {
            context: context.clone(),
            message: id.clone(),
            task: task.clone(),
            prompt: prompt.clone(),
        })?;
        announce(format!("sending the prompt and {} bytes of source to {}", archive.len(), self.remote.name));
        let params = json!({"message": message, "configuration": {"returnImmediately": true, "historyLength": 0}});
        let sent = self.session.until_stopped(self.remote.call("SendMessage", params));
        let reply = match sent.inspect_err(|_| self.withdraw(&context))? {
            Ok(reply) => reply,
            Err(Fault::Refused(ending, code)) => {
                // The task that asked may have been forgotten, or ended, while it waited.
                if task.is_some() && code.is_some() {
                    self.close(&ending.message)?;
                    return self.send(random_id(), None);
                }
                // An agent may insist on choosing the context. A lost reply can then not be found.
                if code.is_some() && !context.is_empty() {
                    self.close(&ending.message)?;
                    return self.send(String::new(), None);
                }
                self.session.record(
                    &task.map_or(Entry::Closed { why: ending.message.clone() }, |task| Entry::Asked { context, task }),
                )?;
                return Err(ending);
            }
            Err(Fault::Unknown(why)) => {
                eprintln!("uncertain: {why}");
                Value::Null
            }
        };
        if reply["message"].is_object() {
            self.close("it has answered at once")?;
            return answer::take(self.session, &self.remote, &[&reply["message"]], *may_write, false);
        }
        let task = match reply["task"]["id"].as_str() {
            Some(found) => self.accept(found)?,
            None => self.find(&context, &id, task.as_deref())?,
        };
        self.follow(&task, false)
    }

    fn accept(&self, task: &str) -> Result<String> {
        self.session.record(&Entry::Accepted { task: task.to_owned() })?;
        Ok(task.to_owned())
    }

    /// The task that has a message whose reply was lost. If none is seen, only a human may have it sent again.
    fn find(&self, context: &str, message: &str, answered: Option<&str>) -> Result<String> {
        for attempt in (0..TRIES).filter(|_| !context.is_empty() || answered.is_some()) {
            self.session.sleep(FIRST_POLL * 4_u32.pow(attempt))?;
            let found = match answered {
                Some(task) => self.read("GetTask", json!({"id": task}))?.filter(|task| has_heard(task, message)),
                None => self.read("ListTasks", json!({"contextId": context, "historyLength": 0}))?.and_then(|list| {
                    list["tasks"].as_array()?.iter().find(|task| task["contextId"] == context).cloned()
                }),
            };
            if let Some(task) = found.as_ref().and_then(|task| task["id"].as_str()) {
                return self.accept(task);
            }
        }
        self.close("a human decides whether it is sent again")?;
        let name = &self.remote.name;
        Err(question(format!(
            "the reply from {name} was lost, and it shows no task for the message {message} in the context {context}. \
             It may still be at work on it. Answer to have the task sent again."
        )))
    }

    /// `None` if the agent says that it cannot answer that. If it is unreachable the attempt ends, and the next goes on.
    fn read(&self, method: &str, params: Value) -> Result<Option<Value>> {
        let mut tries = 0;
        loop {
            tries += 1;
            match self.session.until_stopped(self.remote.call(method, params.clone()))? {
                Ok(result) => return Ok(Some(result)),
                Err(Fault::Refused(_, Some(code))) if code == TASK_NOT_FOUND || method == "ListTasks" => {
                    return Ok(None);
                }
                Err(fault) => match fault.ending() {
                    ending if ending.end == AttemptEnd::Limit && tries < TRIES => eprintln!("{}", ending.message),
                    ending => return Err(ending),
                },
            }
            self.session.sleep(Duration::from_secs(tries.into()))?;
        }
    }

    fn follow(&self, id: &str, is_resumed: bool) -> Result<String> {
        let followed = self.wait(id).and_then(|task| self.conclude(id, &task, is_resumed));
        if self.session.cancel.is_cancelled() {
            self.cancel(id, "it was stopped")?;
        }
        followed
    }

    fn wait(&self, id: &str) -> Result<Value> {
        let (mut pause, mut shown) = (FIRST_POLL, String::new());
        loop {
            self.session.sleep(pause)?;
            let Some(task) = self.read("GetTask", json!({"id": id, "historyLength": 0}))? else {
                self.close("the agent has forgotten the task")?;
                return Err(question(format!(
                    "{} no longer knows its task {id}. Answer to have it sent again.",
                    self.remote.name
                )));
            };
            if !matches!(state(&task), "submitted" | "working") {
                return Ok(task);
            }
            let doing = format!("{}: {}", state(&task), headline(&words_of(&task["status"]["message"]), 200));
            if doing != shown {
                announce(doing.trim_end_matches([':', ' ']).to_owned());
            }
            (pause, shown) = (LONGEST_POLL.min(pause * 3 / 2), doing);
        }
    }

    fn conclude(&self, id: &str, task: &Value, is_resumed: bool) -> Result<String> {
        let (status, name) = (&task["status"]["message"], &self.remote.name);
        let words = words_of(status);
        match state(task) {
            "completed" => {
                let pieces: Vec<_> = task["artifacts"].as_array().into_iter().flatten().chain([status]).collect();
                answer::take(self.session, &self.remote, &pieces, self.assignment.may_write, is_resumed)
            }
            "input-required" => {
                let context = task["contextId"].as_str().unwrap_or_default().to_owned();
                self.session.record(&Entry::Asked { context, task: id.to_owned() })?;
                Err(question(if words.is_empty() {
                    format!("{name} wants input, and does not say what")
                } else {
                    words
                }))
            }
            "auth-required" => {
                self.cancel(id, "it wants a credential")?;
                Err(Ending::denied(format!("{name} wants a credential that devrag cannot give: {words}")))
            }
            other => {
                self.close(other)?;
                Err(Ending::failed(format!("the remote task is {other}: {words}")))
            }
        }
    }

    /// For a stop during a send. What is not found now is looked for by the next attempt.
    fn withdraw(&self, context: &str) {
        let listing = self.remote.call("ListTasks", json!({"contextId": context, "historyLength": 0}));
        if let Ok(Ok(list)) =
            self.session.runtime.block_on(async { tokio::time::timeout(FAREWELL_TIME / 3, listing).await })
            && let Some(task) = list["tasks"].as_array().into_iter().flatten().find(|task| task["contextId"] == context)
        {
            _ = self.cancel(task["id"].as_str().unwrap_or_default(), "it was stopped");
        }
    }

    /// If the agent cannot be told, the task stays recorded as under way.
    fn cancel(&self, id: &str, why: &str) -> Result<()> {
        let cancelling =
            async { tokio::time::timeout(FAREWELL_TIME, self.remote.call("CancelTask", json!({"id": id}))).await };
        match self.session.runtime.block_on(cancelling) {
            Ok(Ok(_)) => self.close(why),
            _ => Ok(()),
        }
    }

    fn close(&self, why: &str) -> Result<()> {
        self.session.record(&Entry::Closed { why: why.to_owned() }).map(drop)
    }
}

fn state(task: &Value) -> &'static str {
    match task["status"]["state"].as_str().unwrap_or_default() {
        "TASK_STATE_SUBMITTED" => "submitted",
        "TASK_STATE_WORKING" => "working",
        "TASK_STATE_COMPLETED" => "completed",
        "TASK_STATE_INPUT_REQUIRED" => "input-required",
        "TASK_STATE_AUTH_REQUIRED" => "auth-required",
        "TASK_STATE_FAILED" => "failed",
        "TASK_STATE_CANCELED" => "cancelled",
        "TASK_STATE_REJECTED" => "rejected",
        _ => "in no known state",
    }
}

fn has_heard(task: &Value, answer: &str) -> bool {
    state(task) != "input-required"
        || task["history"].as_array().into_iter().flatten().any(|it| it["messageId"] == answer)
}

fn question(text: String) -> Ending {
    Ending::new(AttemptEnd::NeedsHuman, text)
}
