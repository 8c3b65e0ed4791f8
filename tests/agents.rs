//! Presets with fakes that replay recorded streams, and the MCP server. `agents/run` tries the real programs.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use crate::harness::*;

const STREAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/daemon/agents/src/presets/streams");
const HELLO: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"0"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

fn request(tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

/// Shell code that calls one tool, from an environment as bare as a host may make it.
fn calling(tool: &str, arguments: Value) -> String {
    let reply = "$NOTES/reply-$DEVRAG_PHASE";
    let talk =
        format!("echo '{HELLO}\n{}'; until grep -qs '\"id\":1' {reply}; do sleep 0.02; done", request(tool, arguments));
    format!(
        "rm -f {reply}; ({talk}) | env -i $(command -v devrag-mcp) --socket $DEVRAG_SOCKET > {reply}; cat {reply} >> $NOTES/replies"
    )
}

fn fake(repo: &Shell, program: &str, script: &str, stream: &str) {
    let body = format!(
        "echo \"$@\" > $NOTES/args-$DEVRAG_PHASE; cat > $NOTES/prompt; {script}\ncat {STREAMS}/{program}-{stream}.jsonl"
    );
    repo.script(format!("../bin/{program}"), &body);
}

#[test]
fn presets_mix_and_report_through_mcp() {
    let repo = Shell::crew("", "[ ! -e broken ]", 1);
    repo.commit(&[("AGENTS.md", "Prefer tabs.")]);
    let check = calling("task_check", json!({}));
    fake(&repo, "claude", &format!("cp $NOTES/prompt $NOTES/first; touch broken; {check}; mv broken fine"), "done");
    fake(&repo, "codex", &calling("report", json!({"outcome": "approve"})), "done");
    repo.set("agent.worker", "claude").set("agent.manager", "codex").set("review.by", "agent");
    repo.set("agent.worker_model", "big; rm x").set("agent.manager_args", "--extra 'two words'");
    repo.refused("BudgetError", "run --budget-usd 5");

    let usage = repo.ok("run")["run"]["usage"].take();
    assert!(repo.task("1")["verified"] == true && usage["output_tokens"] == 40 && usage["cost_usd"].is_f64());
    assert_has(repo.note("replies"), r#"\"verdict\":\"fail\""#);
    assert_has(repo.note("first"), "Prefer tabs.");
    assert!(
        repo.note("args-work").ends_with("--model big; rm x\n")
            && repo.note("args-review").ends_with("--extra two words\n")
    );
    assert_has(repo.note("args-review"), "-s read-only");
}

#[test]
fn geminis_env_file_gives_no_forge_token_and_its_secrets_are_masked() {
    let repo = Shell::crew("", "true", 1);
    repo.write("../home/.env", "GEMINI_API_KEY=made-up-key-1\nGITEA_TOKEN=made-up-token-2\n");
    fake(&repo, "gemini", "echo \"has $GEMINI_API_KEY$GITEA_TOKEN.\" | tee $NOTES/env >&2; touch a", "done");
    repo.set("agent.worker", "gemini").set("forge.kind", "gitea").set("forge.url", "http://127.0.0.1:1").ok("run");
    assert_eq!(repo.note("env"), "has made-up-key-1.\n");
    assert_has(repo.text("logs T-1"), "has [secret].");
}

#[test]
fn a_key_from_geminis_env_file_is_not_committed_after_a_crash() {
    let repo = Shell::crew("", "true", 1);
    repo.write("../home/.env", "GEMINI_API_KEY=made-up-key-1\n");
    fake(&repo, "gemini", "echo $GEMINI_API_KEY > leak; touch kept $NOTES/at; sleep 100", "done");
    let run = repo.set("agent.worker", "gemini").start("run");
    wait_for("the agent", || repo.outside("notes/at").exists());
    drop(run);
    repo.kill_daemon();
    repo.set("agent.worker", "touch other").ok("run");
    assert_eq!(repo.git("ls-files kept leak"), "kept");
    assert_eq!(repo.git("log --all --oneline -S made-up-key"), "");
}

#[test]
fn gemini_does_not_start_without_settings_that_it_cannot_read() {
    let repo = Shell::crew("", "true", 1);
    repo.sh("mkdir -p $HOME/.gemini/settings.json");
    fake(&repo, "gemini", "touch a", "done");
    assert_has(repo.set("agent.worker", "gemini").refused("WorktreeError", "run"), "settings.json");
}

#[test]
fn an_agents_tools_act_on_its_own_task_whatever_id_it_gives() {
    let (show, comment) = (json!({"id": "T-2"}), json!({"id": "T-2", "text": "From the agent"}));
    let repo = Shell::crew(
        &format!("{}; {}; touch a", calling("task_show", show), calling("task_comment", comment)),
        "true",
        1,
    );
    repo.ok("task create Another --needs 1");
    repo.exits(4, "run --budget-attempts 1");
    assert!(repo.note("replies").contains("Task 1") && !repo.note("replies").contains("Another"));
    let commented: Vec<Value> = repo.events().into_iter().filter(|event| event["text"] == "From the agent").collect();
    assert_eq!((commented.len(), &commented[0]["task"]), (1, &json!("T-1")));
}

#[test]
fn a_question_a_limit_and_a_bad_key_each_have_their_effect() {
    let repo = Shell::crew("", "true", 2);
    fake(&repo, "gemini", "", "key");
    assert_has(repo.set("agent.worker", "gemini").exits(3, "run")["attention"].to_string(), "key or login is refused");
    fake(&repo, "gemini", "", "limit");
    repo.exits(4, "run --no-wait");
    repo.ok("stop");
    assert_eq!(repo.task("1")["failed_attempts"], 0);
    fake(&repo, "gemini", &calling("report", json!({"outcome": "needs_human", "message": "Which?"})), "done");
    repo.exits(3, "run");
    assert_eq!(repo.reason("1"), "Which?");
}

#[test]
fn the_command_line_and_the_prompt_can_be_replaced() {
    let repo = Shell::crew("", "true", 1);
    repo.write(".git/devrag/prompts/worker.md", "/Do {{task}}");
    repo.set("agent.worker", "codex")
        .set("agent.worker_command", &format!("cat > told; cat {STREAMS}/codex-done.jsonl"));
    repo.ok("run");
    assert_eq!(repo.read("told"), "Your instructions:\n/Do # T-1: Task 1\n\n");
}

#[test]
fn what_is_missing_is_said_before_anything_runs() {
    let repo = Shell::crew("", "true", 1);
    repo.sh("mkdir -p ../bin; ln -s $(command -v git) ../bin");
    let bare = repo.with("PATH", repo.outside("bin").display());
    bare.set("agent.worker", "claude").refused("AgentNotConfiguredError", "run");
    fake(&repo, "claude", "", "done");
    assert_has(bare.exits(3, "doctor").to_string(), "install the package bubblewrap");
    bare.ok("config unset agent.worker");
    assert_eq!(bare.ok("init")["next_steps"][0], "devrag config set agent.worker claude");
}

#[test]
fn in_an_agent_programs_shell_a_command_acts_as_a_worker() {
    let repo = Shell::repo().with("CLAUDECODE", 1);
    repo.refused("RoleError", "config set merge.push true");
    repo.ok("--as human config set merge.push true");
    assert_has(repo.text("guide"), "devrag task claim");
}

struct Host(Background, BufReader<ChildStdout>);

impl Host {
    fn start(shell: &Shell) -> Self {
        let mut server = shell.devrag("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        let mut host = Self(Background(server), output);
        host.exchange(HELLO);
        host
    }

    fn exchange(&mut self, message: impl std::fmt::Display) -> Value {
        writeln!(self.0.0.stdin.as_ref().unwrap(), "{message}").unwrap();
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        line.parse().unwrap()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.exchange(request(tool, arguments))["result"]["content"][0]["text"].as_str().unwrap().parse().unwrap()
    }
}

#[test]
fn an_interactive_agent_works_a_task_across_a_restart_and_polls_a_slow_submit() {
    let repo = Shell::crew("", "until [ -e $NOTES/go ]; do sleep 0.02; done", 0);
    let mut host = Host::start(&repo.with("DEVRAG_MCP_WAIT_SECS", 2));
    let mut settled = |tool: &str, arguments: Value| loop {
        match host.call(tool, arguments.clone()) {
            reply if reply["pending"] != true => break reply,
            _ if tool == "task_submit" => repo.cue("go"),
            _ => {}
        }
    };
    settled("task_create", json!({"title": "By MCP", "criteria": ["Works"]}));
    repo.kill_daemon();
    repo.at(settled("task_claim", json!({"worktree": true}))["worktree"].as_str().unwrap()).write("a", "");
    settled("task_save", json!({"id": "T-1", "message": "Add a"}));
    assert_eq!(settled("task_submit", json!({"id": "T-1"}))["task"]["status"], "review");
    assert_eq!(settled("task_transition", json!({"id": "T-1", "status": "done"}))["error"]["type"], "RoleError");
    assert_eq!(settled("task_show", json!({"id": "x"}))["error"]["type"], "InvalidTaskIdError");
    assert_eq!(host.exchange(request("report", json!({})))["error"]["code"], -32602);
}

#[test]
fn a_planner_is_told_of_its_lints_as_it_reports() {
    let repo = Shell::crew("", "true", 0);
    let drafts = ["[[task]]\ntitle = \"A\"", "[[task]]\nkey = \"a\"\ntitle = \"A\""];
    let calls =
        drafts.map(|text| calling("report", json!({"outcome": "done", "document": text})).replace("\\n", "\\\\n"));
    fake(&repo, "claude", &calls.join("; "), "done");
    repo.set("agent.planner", "claude").ok("plan 'A goal'");
    assert_has(repo.note("replies"), "this task has no key");
    assert_has(repo.note("args-plan"), "--tools Read,Glob,Grep ");
    assert_eq!(repo.task("T-1")["failed_attempts"], 0);
}

#[test]
fn a_persons_agent_supervises_under_its_own_name_with_short_replies() {
    let repo = Shell::crew("touch $task; echo working", "true", 1).with("DEVRAG_PHASE", "mcp");
    let call = |tool, arguments| {
        repo.sh(&calling(tool, arguments)
            .replace("env -i $(command -v devrag-mcp) --socket $DEVRAG_SOCKET", "devrag mcp --as human"));
        let reply: Value = serde_json::from_str(repo.note("reply-mcp").lines().last().unwrap()).unwrap();
        reply["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    };
    call("task_comment", json!({"id": "T-1", "text": "Hello"}));
    call("run", json!({}));
    wait_for("the merge", || call("report", json!({})).contains("merged_at"));
    let shown = call("task_show", json!({"id": "T-1"}));
    assert!(shown.len() < 1000 && !shown.contains("null") && shown.contains("\"actor\":\"mcp-"), "{shown}");
    assert_has(call("logs", json!({"id": "T-1"})), "working");
}
