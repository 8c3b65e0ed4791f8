"""The official MCP SDK's server, as tools of the built-in agent."""

import shlex
import sys
from pathlib import Path

import pytest
from project import free_port, serving, wait_until

WRITE = ("write", {"path": "note", "content": "42\n"})
DONE = ("report", {"outcome": "done", "message": "Wrote the note"})
APPROVE = ("report", {"outcome": "approve", "message": "Fine"})
LOOKUP = ("wiki__lookup", {"page": "Answers"})
ERASE = ("wiki__erase", {})


@pytest.fixture(params=["stdio", "http"])
def journal(request, project, model):
    """Sets the server up as `wiki`, and gives the file in which its tools say what they did."""
    journal = project.home / "journal"
    journal.touch()
    project.env |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "dummy"}
    project.configure({"agent.worker": "openai-chat:scripted"})
    command = [sys.executable, str(Path(__file__).with_name("mcp_server.py")), str(journal)]
    if request.param == "stdio":
        project.configure({"mcp.wiki.command": shlex.join(command)})
        yield journal
    else:
        port = free_port()
        project.configure({"mcp.wiki.url": f"http://127.0.0.1:{port}/mcp"})
        with serving([*command, str(port)], port):
            yield journal


def wiki_tools(model, turn):
    return {name.removeprefix("wiki__") for name in model.offered(turn) if name.startswith("wiki__")}


def test_each_role_has_only_the_tools_on_its_list(project, model, journal):
    project.configure({"mcp.wiki.worker": "look*,hang", "mcp.wiki.manager": "lookup"})
    model.script = [LOOKUP, ERASE, WRITE, DONE, LOOKUP, APPROVE]
    project.run()
    assert wiki_tools(model, 0) == {"lookup", "hang"}
    assert wiki_tools(model, 4) == {"lookup"}
    assert "The page Answers says 42." in model.last_message(1)
    assert "The page Answers says 42." in model.last_message(5)
    assert journal.read_text().split() == ["lookup", "lookup"]
    assert project.note() == "42\n"


def test_a_read_only_hint_authorises_nothing(project, model, journal):
    model.script = [WRITE, DONE, ERASE, APPROVE]
    project.run()
    assert wiki_tools(model, 0) == {"lookup", "erase", "hang"}
    assert wiki_tools(model, 2) == set()
    assert journal.read_text() == ""


def test_a_timeout_cancels_the_call_on_the_server(project, model, journal):
    def lookup_once_cancelled():
        # The agent is still connected here, so only a cancellation can have ended the call.
        wait_until(journal.read_text)
        return LOOKUP

    project.configure({"mcp.wiki.timeout_secs": 5})
    model.script = [("wiki__hang", {}), lookup_once_cancelled, WRITE, DONE, APPROVE]
    project.run()
    assert "5 s" in model.last_message(1)
    assert journal.read_text().split() == ["cancelled", "lookup"]
