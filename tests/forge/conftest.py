"""Each scenario runs against a real Gitea and a fake GitHub. `.ci/run` shows what they need."""

import pytest
from gitea_server import Gitea, Server
from github_fake import Github
from workplace import Clone, Colleague


@pytest.fixture(scope="session")
def gitea_server():
    server = Server()
    yield server
    server.stop()


@pytest.fixture(params=["gitea", "github"])
def forge(request, folder):
    if request.param == "gitea":
        yield Gitea(request.getfixturevalue("gitea_server"), folder.name.replace("_", "x"))
        return
    fake = Github(folder)
    yield fake
    fake.server.shutdown()
    assert not fake.faults, fake.faults[0]


@pytest.fixture
def clones(folder, forge):
    made = []

    def make():
        made.append(Clone(folder / str(len(made)), forge))
        return made[-1]

    yield make
    for clone in made:
        clone.close()


@pytest.fixture
def clone(clones):
    return clones()


@pytest.fixture
def colleague(folder, forge):
    return Colleague(folder, forge)
