import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def folder():
    """Short enough for a socket's path, and not in /tmp, to which confined commands may write."""
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as name:
        yield Path(name)
