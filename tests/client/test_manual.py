"""The examples in docs/sdk.md, and in the SDK's docstrings."""

import ast
import asyncio
import inspect
import re
import shutil
import textwrap
from pathlib import Path

import pytest

import nlu_client
from harness.servers import Server
from nlu_client import AsyncClient, AsyncConversation, Client, Conversation, Entity, Prediction, Tls, Turn

MANUAL = Path(__file__).parents[2] / "docs" / "sdk.md"
ADDRESS = "localhost:50051"


def examples(text):
    return [textwrap.dedent(code) for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL)]


def with_calls(*classes):
    """Each class, and the calls that it has in common with the blocking flavour, which has only public ones."""
    names = [name for name in {**vars(Client), **vars(Conversation)} if not name.startswith("_") and name != "close"]
    return [*classes, *(getattr(each, name) for each in classes for name in names if hasattr(each, name))]


def example_of(documented, address):
    [code] = examples(documented.__doc__)
    return code.replace(ADDRESS, address)


def name_of(documented):
    return documented.__qualname__


@pytest.mark.parametrize("position", [0, 1], ids=["blocking", "asyncio"])
def test_the_manuals_example_prints_an_intent(shared_server, pipeline, capsys, position):
    code = examples(MANUAL.read_text())[position]
    assert ADDRESS in code
    exec(code.replace(ADDRESS, shared_server.address), {})
    assert capsys.readouterr().out.strip() in (*pipeline.manifest.intents, "out_of_scope")


def test_the_manuals_example_of_entities_prints_what_it_says(shared_server, capsys):
    code = examples(MANUAL.read_text())[2]
    exec(code.replace(ADDRESS, shared_server.address), {})
    assert capsys.readouterr().out == code.rpartition("# ")[2]


# The example of AsyncClient itself starts its own event loop.
@pytest.mark.parametrize(
    "documented", [*with_calls(Client, Conversation), AsyncClient, Turn, Prediction, Entity], ids=name_of
)
def test_a_docstrings_example_runs(shared_server, documented):
    with Client(shared_server.address) as client:
        names = {"client": client, "conversation": client.conversation()}
        exec(example_of(documented, shared_server.address), names)


@pytest.mark.parametrize("documented", with_calls(AsyncClient, AsyncConversation)[1:], ids=name_of)
def test_a_docstrings_example_runs_under_asyncio(shared_server, documented):
    code = compile(example_of(documented, shared_server.address), "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)

    async def run():
        async with AsyncClient(shared_server.address) as client:
            await eval(code, {"client": client, "conversation": client.conversation()})

    asyncio.run(run())


def test_the_example_of_mutual_tls_runs(tiny_model, certificates, tmp_path, monkeypatch):
    for file in (certificates.ca, certificates.client_cert, certificates.client_key):
        shutil.copy(file, tmp_path)
    files = {"tls_cert": certificates.server_cert, "tls_key": certificates.server_key, "tls_client_ca": certificates.ca}
    with Server(tiny_model, **files) as server:
        monkeypatch.chdir(tmp_path)
        exec(example_of(Tls, server.address), {})


def test_each_field_of_a_record_is_documented():
    records = [each for each in vars(nlu_client).values() if hasattr(each, "__match_args__")]
    assert Prediction in records
    missing = [(each, name) for each in records for name in each.__match_args__ if name not in inspect.getdoc(each)]
    assert missing == []
