"""The built-in agent, ACP and A2A, against small peers on loopback."""

import pytest
from model_server import KEY, ModelServer
from project import Project


@pytest.fixture
def project(folder):
    project = Project(folder)
    project.set({"test.command": "true", "review.by": "gates", "run.max_attempts": 1})
    project.call("task", "create", "Make a file")
    yield project
    project.close()


@pytest.fixture
def model(project):
    """Serves the steps as the agent of a role."""
    servers = []

    def start(steps, provider="anthropic", role="worker"):
        servers.append(server := ModelServer(steps))
        url = server.server.url
        key, variable, base = {
            "anthropic": ("ANTHROPIC", "ANTHROPIC_BASE_URL", url),
            "azure": ("AZURE_OPENAI", "AZURE_OPENAI_ENDPOINT", url),
            "google": ("GEMINI", "GOOGLE_GEMINI_BASE_URL", url),
        }.get(provider, ("OPENAI", "OPENAI_BASE_URL", f"{url}/v1"))
        project.env.update({f"{key}_API_KEY": KEY, variable: base})
        project.set({f"agent.{role}": f"{provider}:coder-4.5-max"})
        return server

    yield start
    for server in servers:
        server.go.set()
        server.server.shutdown()
