import json
import os

import pytest


@pytest.fixture
def save(tmp_path):
    """Write text, bytes, or a list of rows as JSON Lines, and return the path."""

    def save(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def attributes(tmp_path):
    try:
        os.setxattr(tmp_path, "user.trial", b"")
    except (AttributeError, OSError):
        pytest.skip("the file system has no extended attributes")
