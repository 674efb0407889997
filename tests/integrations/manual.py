"""The code blocks of docs/integrations.md."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(language, start=""):
    found = re.findall(rf"```{language}\n({start}.*?)```", (ROOT / "docs" / "integrations.md").read_text(), re.DOTALL)
    assert found
    return found
