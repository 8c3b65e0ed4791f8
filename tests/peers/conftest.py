import os
import tempfile
from pathlib import Path

import pytest
from chat_model import Model
from project import Project


@pytest.fixture
def project():
    # pytest's own folders are too long for a socket's path.
    project = Project(Path(tempfile.mkdtemp(dir=os.environ["HOME"])))
    yield project
    print(project.logs(), project.devrag("task", "show", "T-1"))
    project.devrag("daemon", "stop")


@pytest.fixture
def model():
    with Model() as model:
        yield model
        model.shutdown()
    for turn in range(len(model.requests)):
        print(f"The model's turn {turn} followed", model.last_message(turn)[-600:])
