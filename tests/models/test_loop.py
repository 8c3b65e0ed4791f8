import json

from model_server import DONE, KEY, WRITE, call
from project import BINARIES, git, serve, until


def results(server):
    """Those of all tool calls, as the model last got them."""
    blocks = [block for message in server.request(-1)["messages"] for block in message["content"]]
    return [block["content"] for block in blocks if isinstance(block, dict) and block["type"] == "tool_result"]


def test_the_tools_read_search_and_edit(project, model):
    project.commit({"src/x.py": "one\ntwo\nthree\n", ".gitignore": "built\n"})
    steps = [
        call("read", path="src/x.py", offset=2, limit=1),
        call("shell", command="echo two > built"),
        call("search", pattern="^tw"),
        call("search", pattern="", glob="*.py"),
        call("edit", path="src/x.py", old="two", new="2"),
        call("task_check"),
        call("memory_search", text="file"),
    ]
    server = model([*steps, DONE])
    project.call("run")
    read, _, lines, files, _, check, _ = results(server)
    assert (read, lines, files) == ("2\ttwo\n(It has 3 lines. Go on with offset 3.)\n", "src/x.py:2:two\n", "src/x.py\n")
    assert "verdict" in json.loads(check) and (project.path / "src/x.py").read_text() == "one\n2\nthree\n"


def test_a_bad_call_is_an_error_for_the_model(project, model):
    bad = [call("write", file=1), call("nothing"), {"tool": "read", "input": '{"path": "REA'}, call("report", outcome="approve")]
    server = model([*bad, call("shell", command="mkfifo pipe"), call("read", path="pipe"), WRITE, DONE])
    project.call("run")
    assert [result.startswith("Error: ") for result in results(server)] == [True] * 4 + [False, True, False]


def test_a_command_has_a_deadline_and_its_output_a_cap(project, model):
    server = model([call("shell", command="sleep 600", timeout_secs=1), call("shell", command="seq 2000000"), WRITE, DONE])
    project.call("run")
    slow, long, _ = results(server)
    assert "timed out after 1 s" in slow and len(long) < 34_000 and long.endswith("2000000")


def test_nothing_leaves_the_checkout_and_no_command_or_test_has_the_key(project, model):
    (project.notes / "private").write_text("not for the model")
    steps = [
        call("shell", command=f"env | rev > env.txt; tr '\\0' '\\n' < /proc/$PPID/environ | rev >> env.txt; ln -s {project.notes} out"),
        call("shell", command="echo x > out/one"),
        call("write", path="out/two", content="x"),
        call("read", path="out/private"),
        call("search", pattern="not for", path="out"),
        call("shell", command="rm out"),
    ]
    server = model([*steps, DONE])
    project.env["A_COPY"] = f"Bearer {KEY}"
    project.set({"test.command": 'test -z "$ANTHROPIC_API_KEY$A_COPY"'})
    project.call("run")
    assert [path.name for path in project.notes.iterdir()] == ["private"] and "not for the model" not in server.requests[-1]
    assert "HTAP" in (project.path / "env.txt").read_text() and KEY[::-1] not in (project.path / "env.txt").read_text()


def test_a_secret_that_a_tool_finds_reaches_neither_the_model_nor_the_transcript(project, model):
    project.env["DEPLOY_TOKEN"] = "made-up-token-987654321"
    server = model([call("shell", command="echo it is $DEPLOY_TOKEN"), WRITE, DONE])
    project.call("run")
    transcript = next(project.folder.rglob("*.jsonl")).read_text()
    assert "it is" in results(server)[0] and "987654321" not in server.requests[-1] + transcript


def test_a_manager_and_a_planner_cannot_write(project, model):
    model([WRITE, DONE])
    tries = [call("write", path="b", content="x"), call("shell", command="touch b")]
    manager = model([*tries, call("shell", command="cat a.txt"), call("report", outcome="approve")], "openai-chat", "manager")
    planner = model([*tries, call("report", outcome="needs_human", message="What for?")], "google", "planner")
    project.set({"review.by": "agent"})
    project.call("run")
    project.call("plan", "A goal", code=None)
    assert all("there is no tool" in it.requests[1] and "Permission denied" in it.requests[2] for it in (manager, planner))
    assert manager.request(3)["messages"][-1]["content"] == "made"


def test_an_empty_or_refused_reply_is_no_success(project, model):
    model([WRITE, {"text": ""}, {"text": ""}, {"text": ""}, WRITE, {"text": "No.", "stop": "refusal"}])
    project.set({"run.max_attempts": 2})
    project.call("run", code=5)
    first, second = (event["reason"] for event in project.events("attempt_failed"))
    assert "empty" in first and "refused" in second


def test_tokens_and_tool_calls_are_bounded(project, model):
    for key, bound in [("agent.max_tokens", 2500), ("agent.max_tool_calls", 1)]:
        server = model([call("read", path="README")])
        project.set({key: bound})
        project.call("run", code=5)
        assert key in project.task()["reason"] and len(server.requests) == (3 if bound > 1 else 2)
        project.call("task", "unblock", "T-1")


def test_the_budget_is_checked_before_each_call_and_a_larger_one_goes_on(project, model):
    server = model([WRITE, call("read", path="a.txt"), DONE, call("report", outcome="approve")])
    assert "model.coder-4.5-max.input_usd" in project.call("run", "--budget-usd", 1, code=1)["hint"]
    project.set({"model.coder-4.5-max.input_usd": 500, "model.coder-4.5-max.output_usd": 0, "review.by": "agent"})
    project.call("run", "--budget-usd", 1, code=4)
    assert len(server.requests) == 2 and project.task()["failed_attempts"] == 0
    project.call("run", "--budget-usd", 1.5, code=4)
    assert len(server.requests) == 3 and project.task()["status"] == "review"
    project.call("run", "--budget-usd", 2)
    assert project.task()["usage"]["cost_usd"] == 2


def test_a_long_history_is_compacted_before_it_overflows(project, model):
    server = model([WRITE, *[call("shell", command="seq 1500")] * 12, DONE])
    project.set({"model.coder-4.5-max.context_tokens": 12_000})
    project.call("run")
    assert max(map(len, server.requests)) < 12_000 * 5 and "compacted" in project.logs()
    assert "Make a file" in server.requests[-1] and "write a.txt" in server.requests[-1]


def test_an_overflow_is_compacted_unless_the_prompt_itself_is_too_long(project, model):
    overflow = {"status": 400, "body": {"message": "prompt is too long"}}
    server = model([WRITE, call("shell", command="seq 5000"), overflow, DONE, overflow])
    project.call("task", "create", "Another")
    project.call("run", code=5)
    assert len(server.requests[3]) < len(server.requests[2]) / 2 and project.task()["status"] == "done"
    assert "does not fit" in project.task("T-2")["reason"]


def test_after_a_crash_no_turn_is_paid_and_no_command_run_twice(project, model):
    server = model([WRITE, call("shell", command="echo once >> count; sleep 600"), DONE])
    run = project.start("run")
    until(lambda: list(project.folder.rglob("count")))
    project.kill_daemon()
    run.communicate()
    project.call("run")
    assert (project.path / "count").read_text() == "once\n" and (project.path / "a.txt").exists()
    assert len(server.requests) == 3 and results(server)[1].startswith("Unknown outcome")
    assert project.task()["usage"]["input_tokens"] == 3000


def test_a_crash_during_a_call_to_the_model_is_uncertain(project, model):
    server = model([WRITE, {**DONE, "hold": True}, DONE])
    run = project.start("run")
    until(lambda: len(server.requests) == 2)
    project.kill_daemon()
    run.communicate()
    with next(project.folder.rglob("*.jsonl")).open("a") as transcript:
        transcript.write('{"entry":"repl')
    project.call("run")
    assert "uncertain" in project.logs() and len(results(server)) == 1


def test_a_correction_comes_between_turns_and_withdraws_a_report(project, model):
    server = model([WRITE, {**DONE, "hold": True}, call("write", path="blue.txt", content="x"), DONE])
    run = project.start("run")
    until(lambda: len(server.requests) == 2)
    project.call("task", "steer", "T-1", "Make it blue")
    server.go.set()
    assert run.wait(60) == 0 and (project.path / "blue.txt").exists()
    assert server.requests[-1].count("Make it blue") == 1 and len(project.events("attempt_started")) == 1


def test_an_attempt_is_replayed_with_no_provider(project, model):
    server = model([call("shell", command="date +%N"), WRITE, DONE])
    project.call("run")
    transcript = next(line for line in project.logs().splitlines() if line.startswith("transcript: ")).split(": ")[1]
    git(project.path, "rm", "-q", "a.txt")
    project.commit({})
    project.set({"agent.worker": f"replay:{transcript}"})
    project.call("task", "create", "Again")
    project.call("run", "--budget-usd", 1)
    assert (project.path / "a.txt").exists() and len(server.requests) == 3
    assert "> write a.txt" in project.logs("T-2") and "differs from the recording" in project.logs("T-2")


def test_its_calls_are_spans_below_the_agents(project, model):
    spans = []

    def collect(_method, _target, _headers, body):
        spans.extend(json.loads(body)["resourceSpans"][0]["scopeSpans"][0]["spans"])
        return 200, {}, b""

    project.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = serve(collect).url
    model([WRITE, DONE])
    project.call("run")
    agent = until(lambda: next((span for span in spans if span["name"] == "agent"), None))
    assert [span["name"] for span in spans if span["parentSpanId"] == agent["spanId"]] == ["model", "tool"] * 2
    assert "a.txt" not in json.dumps(spans)


def test_it_works_through_an_executor_with_its_transcript_here(project, model):
    far = project.folder / "far"
    server = model([WRITE, call("task_check"), call("shell", command="echo $PWD [$ANTHROPIC_API_KEY]"), DONE])
    project.set({"executor.kind": "command", "executor.env": "ANTHROPIC_API_KEY,ANTHROPIC_BASE_URL"})
    project.set({"executor.command": f"env HOME={far} PATH={BINARIES.resolve()}:$PATH", "test.command": 'test -z "$ANTHROPIC_API_KEY"'})
    project.call("run")
    _, check, shell = results(server)
    assert json.loads(check)["verdict"] == "pass" and shell.startswith(str(far)) and shell.endswith("[]")
    assert not list(far.rglob("*.jsonl")) and list(project.folder.rglob("*.jsonl"))


def test_no_hook_and_no_notification_has_the_key(project, model):
    model([WRITE, DONE])
    for hook in ("post-merge", "reference-transaction"):
        (project.path / ".git/hooks" / hook).write_text('#!/bin/sh\necho "[$ANTHROPIC_API_KEY]" >> $NOTES/seen\n')
        (project.path / ".git/hooks" / hook).chmod(0o755)
    project.set({"notify.command": 'echo "[$ANTHROPIC_API_KEY]" >> $NOTES/seen'})
    project.call("run")
    assert set((project.notes / "seen").read_text().split()) == {"[]"}


def test_a_question_in_words_is_a_question_and_its_answer_brings_new_turns(project, model):
    model([WRITE, {"text": '{"outcome":"needs_human","message":"Which?"}'}, call("report", outcome="needs_human", message="And?"), DONE])
    project.set({"agent.max_turns": 3})
    for question in ("Which?", "And?"):
        project.call("run", code=3)
        assert project.task()["reason"] == question
        project.call("task", "answer", "T-1", f"To {question}")
    project.call("run")


def test_a_mask_is_not_written_back(project, model):
    project.commit({"settings": KEY})
    server = model([call("read", path="settings"), call("write", path="settings", content="[secret] more"), WRITE, DONE])
    project.call("run")
    assert "in place of the user's secrets" in results(server)[1] and (project.path / "settings").read_text() == KEY
