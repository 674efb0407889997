"""The examples in docs/sdk.md."""

import re
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "sdk.md"


@pytest.mark.parametrize("position", [0, 1], ids=["blocking", "asyncio"])
def test_the_manuals_example_prints_an_intent(shared_server, pipeline, capsys, position):
    code = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[position]
    assert '"localhost:50051"' in code
    exec(code.replace("localhost:50051", shared_server.address), {})
    assert capsys.readouterr().out.strip() in (*pipeline.manifest.intents, "out_of_scope")
