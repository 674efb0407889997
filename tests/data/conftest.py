import json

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
