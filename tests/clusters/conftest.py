"""The executor, against real clusters. Start these tests with `run`."""

import pytest
import servers
from backlog import Backlog


@pytest.fixture(scope="session")
def namespaces():
    servers.prepare()


@pytest.fixture
def project(namespaces, folder):
    project = Backlog(folder)
    yield project
    project.call("stop", code=None)
    for task in project.tasks():
        print(*project.events("attempt_finished", task["id"]), task, project.logs(task["id"]), sep="\n")
    project.close()
