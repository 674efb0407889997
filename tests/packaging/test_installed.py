"""The wheel gives the checkout's answers, with the newest dependencies and with the oldest that it declares."""

import csv
import json
import re
import shutil
import sys
from types import SimpleNamespace

import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from harness.servers import CLI, PATIENCE, free_port, wait_until
from harness.tiny_models import EXAMPLE
from harness.topologies import sentinel_config, url_of
from tests.answers import assert_same_answers
from tests.deploy.programs import ROOT, run
from tests.packaging.installation import Installation, lowest_versions
from tests.pipeline.tokenizer_files import TEXTS, write_tokenizers
from tests.web.calls import post, turn

DATA = EXAMPLE / "validation.csv"
ROWS = [row for row in csv.DictReader(DATA.read_text().splitlines()) if row["conversation_id"] == "validation-001"]

STREAM = """
import json, sys
from nlu_client import Client

with Client(sys.argv[1]) as client:
    conversation = client.conversation()
    for row in json.load(sys.stdin):
        answer = conversation.say(row["speaker"], row["text"])
        print(json.dumps({"predicted_intent": answer.intent, "confidence": answer.confidence}))
"""


def slow(name, pins):
    return pytest.param(pins, id=name, marks=pytest.mark.slow)


# pip picks another tritonclient for each major version of protobuf, and Pipecat takes 6.
@pytest.fixture(
    scope="module",
    params=[pytest.param([], id="newest"), slow("lowest", lowest_versions()), slow("protobuf6", ["protobuf==6.*"])],
)
def installed(request, tmp_path_factory, wheel):
    with Installation(tmp_path_factory.mktemp("installed"), wheel, *request.param) as installation:
        yield installation


@pytest.fixture(scope="module")
def expected(tiny_model):
    return answers(run(CLI, "label", DATA, "--model", tiny_model).stdout)


def answers(lines):
    rows = [json.loads(line) for line in lines.splitlines()]
    assert any(row["predicted_intent"] for row in rows)
    return [SimpleNamespace(intent=row["predicted_intent"], confidence=row["confidence"] or 0) for row in rows]


def test_it_labels(installed, tiny_model, expected):
    assert_same_answers(answers(installed.cli("label", DATA, "--model", tiny_model).stdout), expected)


TOKENIZE = """
import json, sys
from nlu_server.model.tokenizer import TextTokenizer

texts = json.load(sys.stdin)
for file in sys.argv[1:]:
    tokenizer = TextTokenizer.load(file, 48, ["table", "please"])
    print(tokenizer.tokenize(texts), tokenizer.tokenize(texts, correct=False), *map(tokenizer.whole, texts))
"""


def test_it_reads_every_kind_of_tokenizer_as_training_did(installed, tmp_path):
    files = write_tokenizers(tmp_path)
    wanted = run(sys.executable, "-c", TOKENIZE, *files, input=json.dumps(TEXTS)).stdout
    assert installed.python(TOKENIZE, *files, input=json.dumps(TEXTS)).splitlines() == wanted.splitlines()


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "csv.gz"])
def test_it_reads_the_tables_that_it_writes(installed, tiny_model, expected, tmp_path, suffix):
    table = tmp_path / f"labelled.{suffix}"
    installed.cli("label", DATA, "--model", tiny_model, "--out", table, "--details")
    assert_same_answers(answers(installed.cli("label", table, "--model", tiny_model).stdout), expected)


def test_it_keeps_the_types_of_a_parquet_files_columns(installed, tiny_model, tmp_path):
    from datetime import UTC, date, datetime

    import pyarrow as pa
    import pyarrow.parquet as pq

    row = {"text": "hello", "at": datetime.now(UTC), "day": date.today(), "tags": [1, 2], "caller": {"name": "x"}}
    table = pa.Table.from_pylist([row])
    pq.write_table(table, tmp_path / "in.parquet")
    installed.cli("label", tmp_path / "in.parquet", "--model", tiny_model, "--out", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet", columns=list(row)).equals(table)


def test_it_reads_rasas_yaml(installed, tiny_model, tmp_path):
    (tmp_path / "nlu.yml").write_text("nlu:\n- intent: ask_menu\n  examples: |\n    - any [oysters](dish)\n")
    assert (
        json.loads(installed.cli("label", tmp_path / "nlu.yml", "--model", tiny_model).stdout)["text"] == "any oysters"
    )


def test_it_chats(installed, tiny_model, expected):
    typed = "".join(f"{row['speaker']}: {row['text']}\n" for row in ROWS[:2])
    assert expected[1].intent in installed.cli("chat", "--model", tiny_model, input=typed).stdout.splitlines()[-1]


def test_it_evaluates_and_reports(installed, tiny_model, expected, tmp_path):
    scores = installed.cli("evaluate", DATA, "--model", tiny_model, "--report", tmp_path / "report.html").stdout
    assert expected[1].intent in (tmp_path / "report.html").read_text()
    assert scores.split() == run(CLI, "evaluate", DATA, "--model", tiny_model).stdout.split()


def test_it_samples(installed, tiny_model):
    for options in ([], ["--model", tiny_model]):
        assert len(installed.cli("sample", DATA, "--count", 5, "--context", 0, *options).stdout.splitlines()) == 5


def test_it_sets_a_threshold(installed, tiny_model, expected, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    installed.cli("threshold", model, "30%")
    intents = [answer.intent for answer in answers(installed.cli("label", DATA, "--model", model).stdout)]
    assert intents.count("out_of_scope") > [answer.intent for answer in expected].count("out_of_scope")


@pytest.fixture(params=["server", "sentinel", "cluster"])
def redis_url(request, start_redis):
    if request.param == "cluster":
        node = start_redis("cluster-enabled yes", "cluster-announce-ip 127.0.0.1", f"cluster-port {free_port()}")
        node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        wait_until(lambda: b"cluster_state:ok" in node.client.execute_command("CLUSTER", "INFO"), "the cluster")
        return url_of("cluster", [node])
    master = start_redis()
    if request.param == "sentinel":
        return url_of("sentinel", [start_redis(*sentinel_config(master), sentinel=True)], "/main")
    return master.url


def test_it_serves_a_stream_and_json_and_keeps_the_turns_in_redis(installed, tiny_model, expected, redis_url):
    with installed.server(tiny_model, redis=redis_url, redis_timeout=PATIENCE, http_port=0) as server:
        streamed = installed.python(STREAM, server.address, input=json.dumps(ROWS))
        assert_same_answers(answers(streamed), expected[: len(ROWS)])
        assert "nlu.v1.IntentService" in ProtoReflectionDescriptorDatabase(server.channel).get_services()
        assert "nlu_turns_total" in server.metrics()
        post(server, "LabelTurn", turn("json", ROWS[0]["text"], ROWS[0]["speaker"]))
        assert server.stop() == 0

        server.restart()
        second = post(server, "LabelTurn", turn("json", ROWS[1]["text"], ROWS[1]["speaker"])).body["prediction"]
        assert_same_answers([SimpleNamespace(**second)], expected[1:2])
        assert post(server, "LabelTurn", turn("json", " ")).failure == (400, "invalid")


def test_it_serves_from_several_processes_through_triton(installed, tiny_model, expected, shared_redis, triton_server):
    with installed.server(tiny_model, redis=shared_redis.url, triton=triton_server.address, processes=2) as server:
        assert_same_answers(answers(installed.cli("label", DATA, "--server", server.address).stdout), expected)
        assert "nlu_turns_total" in server.metrics()


def test_training_asks_for_the_extra(installed, tiny_model):
    for command in (("train", DATA, "--out", "model"), ("export", tiny_model)):
        refused = installed.cli(*command, check=False)
        assert refused.returncode == 1 and "[train]" in refused.stderr and "Traceback" not in refused.stderr


def test_bash_completes_commands_and_values_after_the_manuals_line(installed):
    line = re.search(r"`(eval .*bash_source.*?)`", (ROOT / "docs" / "install.md").read_text())[1]
    for typed, offered in {"ex": "export", "train --preset a": "accurate"}.items():
        script = f"""
            PATH={installed.venv}/bin:$PATH; {line}
            COMP_WORDS=(nlu-cli {typed}); COMP_CWORD={len(typed.split())}
            _nlu_cli_completion nlu-cli; echo "${{COMPREPLY[@]}}"
        """
        assert run("bash", "-c", script).stdout.split() == [offered]
