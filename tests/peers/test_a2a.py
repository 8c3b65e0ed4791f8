"""A remote agent on the official A2A SDK's server."""

import asyncio
import difflib
import io
import json
import os
import signal
import tarfile
import threading

import pytest
import uvicorn
from a2a.helpers import (
    get_raw_parts,
    new_data_part,
    new_raw_part,
    new_task_from_user_message,
    new_text_part,
)
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard
from project import free_port, wait_until
from starlette.applications import Starlette


class Agent(AgentExecutor):
    """Handles each message with the next step of `script`."""

    def __init__(self, url):
        self.url, self.script, self.received, self.cancelled = url, [], [], []
        self.released = threading.Event()

    async def execute(self, context, event_queue):
        self.received.append(context)
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        await self.script.pop(0)(task)

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    async def patch(self, task):
        [source] = get_raw_parts(self.received[0].message.parts)
        with tarfile.open(fileobj=io.BytesIO(source)) as archive:
            old = archive.extractfile("note").read().decode().splitlines(keepends=True)
        diff = "".join(difflib.unified_diff(old, [*old, "second line\n"], "a/note", "b/note"))
        await task.add_artifact([new_raw_part(diff.encode(), media_type="text/x-diff")])
        await task.add_artifact([new_data_part({"outcome": "done", "message": "Added a line"})])
        await task.complete()

    async def patch_once_released(self, task):
        await asyncio.to_thread(self.released.wait)
        await self.patch(task)

    async def ask(self, task):
        await task.requires_input(task.new_agent_message([new_text_part("Which line?")]))

    async def approve(self, task):
        await task.complete(task.new_agent_message([new_text_part('It is fine.\n{"outcome":"approve"}')]))


@pytest.fixture
def agent(project):
    port = free_port()
    agent = Agent(f"http://127.0.0.1:{port}")
    card = AgentCard(
        name="Notes",
        description="Adds to notes",
        version="1",
        supported_interfaces=[{"url": f"{agent.url}/rpc", "protocol_binding": "JSONRPC", "protocol_version": "1.0"}],
        capabilities={},
        default_input_modes=["text/plain", "application/gzip"],
        default_output_modes=["text/plain", "text/x-diff", "application/json"],
        skills=[{"id": "notes", "name": "Notes", "description": "Adds a line", "tags": ["code"]}],
    )
    handler = DefaultRequestHandler(agent, InMemoryTaskStore(), card)
    app = Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/rpc"))
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_level="warning"))
    threading.Thread(target=server.run, daemon=True).start()
    wait_until(lambda: server.started)
    project.configure({"agent.worker": f"a2a:{agent.url}", "review.by": "gates"})
    yield agent
    agent.released.set()
    server.should_exit = True


def test_a_patch_lands(project, agent):
    agent.script = [agent.patch]
    project.devrag("doctor")
    project.run()
    assert project.note() == "first line\nsecond line\n"
    assert "Add to the note" in agent.received[0].get_user_input()


def test_a_verdict_as_manager(project, agent):
    project.configure({"agent.worker": "echo by hand >> note", "agent.manager": f"a2a:{agent.url}", "review.by": "agent"})
    agent.script = [agent.approve]
    project.run()
    assert project.note() == "first line\nby hand\n"
    assert "+by hand" in agent.received[0].get_user_input()


def test_an_answer_continues_the_same_remote_task(project, agent):
    agent.script = [agent.ask, agent.patch]
    project.run(code=3)
    assert "Which line?" in project.task()["reason"]
    project.devrag("task", "answer", "T-1", "The second one")
    project.run()
    question, answer = agent.received
    assert answer.task_id == question.task_id
    assert "The second one" in answer.get_user_input()
    assert project.note() == "first line\nsecond line\n"


def test_the_remote_task_is_picked_up_after_a_crash(project, agent):
    agent.script = [agent.patch_once_released]
    project.devrag("run", "--detach")
    wait_until(lambda: agent.received)
    os.kill(json.loads(project.devrag("--json", "daemon", "status"))["data"]["pid"], signal.SIGKILL)
    wait_until(lambda: not project.processes())
    agent.released.set()
    project.run()
    assert (len(agent.received), agent.cancelled) == (1, [])
    assert project.note() == "first line\nsecond line\n"


def test_stop_cancels_the_remote_task(project, agent):
    agent.script = [agent.patch_once_released]
    project.devrag("run", "--detach")
    wait_until(lambda: agent.received)
    project.devrag("stop")
    wait_until(lambda: agent.cancelled)
    assert agent.cancelled == [agent.received[0].task_id]
    assert (project.task()["ready"], project.task()["failed_attempts"]) == (True, 0)
