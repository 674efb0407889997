"""Swapping the model under a running server, and replicas that hold different ones."""

import asyncio
import gc
import shutil
import signal
import weakref
from contextlib import ExitStack

import pytest

from harness.servers import PATIENCE, point, wait_until
from harness.tiny_models import tiny_recipe, train_example
from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.inference.reloader import ModelReloader
from nlu_server.inference.scheduler import ServedModel
from nlu_server.model.manifest import Manifest
from nlu_server.pipeline import Pipeline
from nlu_server.service.calls import Service
from nlu_server.settings import Settings
from nlu_trainer.folder.threshold import set_rejected_share
from tests.server.calls import OpenStream, agrees, new_id, offline, reason, say, turn, turns_of, version_of
from tests.server.parts import Valve, answer, log_on, memory_store, until


@pytest.fixture
def link(tmp_path, tiny_model):
    point(tmp_path / "current", tiny_model)
    return tmp_path / "current"


def test_a_moved_link_swaps_the_model_mid_conversation_with_no_failed_turn(
    start_server, link, tiny_model, other_model, tiny, other, long_talk
):
    server = start_server(link, reload_interval=0.05)
    pipelines = {pipeline.manifest.model_version: pipeline for pipeline in (tiny, other)}
    talk, answers = [], []
    with OpenStream(server) as stream:

        def answered_by():
            said = long_talk[len(talk) % len(long_talk)]
            talk.append(turn("c", said.text, len(talk) + 1, said.speaker))
            answers.append(stream.ask(talk[-1]))
            assert reason(answers[-1]) is None
            return pipelines[answers[-1].model_version]

        for folder, pipeline in [(tiny_model, tiny), (other_model, other), (tiny_model, tiny)]:
            point(link, folder)
            wait_until(lambda pipeline=pipeline: answered_by() is pipeline)
            assert {answered_by() for _ in range(6)} == {pipeline}

    labels = {version: offline(pipeline, talk) for version, pipeline in pipelines.items()}
    assert all(agrees(answer, labels[answer.model_version][answer.turn_number - 1]) for answer in answers)
    assert server.metric('nlu_model_loads_total{outcome="taken"}') == 2


def test_sighup_takes_a_sound_model_and_keeps_the_old_one_otherwise(start_server, link, other_model, tiny, other):
    server = start_server(link, reload_interval=0)
    first = say(server, turn("c", number=1))
    broken = shutil.copytree(other_model, link.with_name("broken"))
    (broken / "context.onnx").write_bytes(b"not a graph")
    point(link, broken)
    server.process.send_signal(signal.SIGHUP)
    assert "context.onnx" in wait_until(lambda: server.events("new model rejected"))[0]["reason"]
    assert server.is_serving()
    assert say(server, turn("c")).model_version == tiny.manifest.model_version

    point(link, other_model)
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: version_of(server) == other.manifest.model_version)
    assert say(server, turn("c", number=1)) == first


def test_a_conversation_goes_on_across_replicas_with_different_models(
    shared_server, shared_redis, start_server, other_model, tiny, other, long_talk
):
    talk = turns_of(new_id(), long_talk[:40])
    newer = start_server(other_model, redis=shared_redis.url, redis_timeout=PATIENCE)
    replicas = [(shared_server, offline(tiny, talk)), (newer, offline(other, talk))]
    for position, request in enumerate(talk):
        server, labels = replicas[position // 3 % 2]
        assert agrees(say(server, request), labels[position])


async def test_a_link_that_moves_while_the_server_starts_does_not_mix_two_models(
    monkeypatch, link, other_model, tiny, pools
):
    read = Manifest.read
    monkeypatch.setattr(Manifest, "read", lambda folder: (read(folder), point(link, other_model))[0])
    prediction = await answer(log_on(memory_store()), turn("c"), ModelReloader(Settings(link), pools).current)
    assert agrees(prediction, offline(tiny, [turn("c")])[0])


@pytest.fixture
async def watched(tmp_path, tiny_model, pools):
    """ModelReloader that watch a real folder, not a link."""
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    models = ModelReloader(Settings(folder, reload_interval=0.02), pools)
    watcher = asyncio.create_task(models.watch())
    yield models, folder
    watcher.cancel()


async def test_a_folder_whose_parts_do_not_fit_is_rejected_once_and_taken_when_complete(
    watched, other_model, other, caplog
):
    models, folder = watched
    old = models.current
    shutil.copy(other_model / "model.json", folder)
    await until(lambda: "new model rejected" in caplog.messages)
    await asyncio.sleep(0.2)
    assert (models.current, caplog.messages.count("new model rejected")) == (old, 1)

    shutil.copytree(other_model, folder, dirs_exist_ok=True)
    await until(lambda: models.current.version == other.manifest.model_version)


async def test_the_old_model_finishes_its_turn_and_is_then_freed_at_once(watched, other_model):
    models, folder = watched
    old, valve = weakref.ref(models.current.pipeline), Valve(models.current.pipeline.backend)
    gc.disable()
    try:
        await answer(log_on(memory_store()), turn("c"), models.current)
        with valve.holding():
            # Too long to run on the event loop, which the valve must not hold.
            task = asyncio.create_task(answer(log_on(memory_store()), turn("c", "yes " * 200), models.current))
            await until(lambda: valve.held)
            shutil.copytree(other_model, folder, dirs_exist_ok=True)
            await until(lambda: models.current.pipeline is not old())
        assert (await task).model_version != models.current.version
        await until(lambda: old() is None)
    finally:
        gc.enable()


async def test_no_model_serves_before_all_its_graphs_have_run_and_no_turn_waits_for_that(
    monkeypatch, link, other_model, tiny, other, pools
):
    valves, load = [], Pipeline.load

    def load_with_valve(*arguments):
        pipeline = load(*arguments)
        valves.append(Valve(pipeline.backend))
        holds.enter_context(valves[-1].holding(stage="loader"))
        return pipeline

    def graphs_run(valve):
        return {graph for graph, _ in valve.calls}

    monkeypatch.setattr(Pipeline, "load", load_with_valve)
    with ExitStack() as holds:
        settings = Settings(link, reload_interval=0.02)
        models = ModelReloader(settings, pools)
        assert graphs_run(valves[0]) == set(tiny.manifest.graphs)

        watcher = asyncio.create_task(models.watch())
        point(link, other_model)
        await until(lambda: valves[-1].held)
        service = Service(settings, models, log_on(memory_store()))
        meanwhile = await service.label_turn(pb.LabelTurnRequest(turn=turn("c")))
        assert meanwhile.model_version == tiny.manifest.model_version

    await until(lambda: models.current.version == other.manifest.model_version)
    assert graphs_run(valves[1]) == set(other.manifest.graphs)
    watcher.cancel()


@pytest.fixture(scope="module")
def retrained(tmp_path_factory, example, tiny_encoder):
    """Of the tiny model's shapes, so that any mix of the two would run."""
    return train_example(tmp_path_factory.mktemp("retrained") / "model", example, tiny_recipe(tiny_encoder, 8, seed=1))


@pytest.mark.parametrize("by_signal", [False, True])
@pytest.mark.parametrize("place_of_manifest", [0, 3, 6])
def test_the_old_model_serves_until_a_copy_has_finished_in_any_order(
    start_server, tmp_path, tiny_model, tiny, retrained, by_signal, place_of_manifest
):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    server = start_server(folder, reload_interval=0 if by_signal else 0.05)
    names = ["bert.onnx", "context.onnx", "fusion.onnx", "rmcnn.onnx", "tagger.onnx", "bert_tagger.onnx"]
    names.insert(place_of_manifest, "model.json")

    def verdicts():
        return sum(len(server.events(name)) for name in ("model loaded", "model unchanged", "new model rejected"))

    for name in names:
        assert agrees(say(server, turn(new_id())), offline(tiny, [turn("c")])[0])
        assert version_of(server) == tiny.manifest.model_version
        before = verdicts()
        shutil.copy(retrained / name, folder)
        if by_signal:
            server.process.send_signal(signal.SIGHUP)
        wait_until(lambda before=before: verdicts() > before)

    new = Pipeline.load(retrained)
    wait_until(lambda: version_of(server) == new.manifest.model_version)
    assert agrees(say(server, turn(new_id())), offline(new, [turn("c")])[0])


@pytest.mark.parametrize("same_server", [True, False])
async def test_after_a_new_threshold_no_earlier_turn_is_encoded_again(
    monkeypatch, tmp_path, tiny_model, model, pools, long_talk, same_server
):
    store, talk = memory_store(), turns_of("c", long_talk[:6])
    log = log_on(store)
    for request in talk[:-1]:
        await answer(log, request, model)

    folder = shutil.copytree(tiny_model, tmp_path / "model")
    set_rejected_share(folder, 0.45)
    pipeline, encoded = Pipeline.load(folder), []
    wanted, run = offline(pipeline, talk)[-1], pipeline.backend.run

    def counting(graph, inputs):
        encoded.extend(inputs["ids"] if graph == "rmcnn" else ())
        return run(graph, inputs)

    monkeypatch.setattr(pipeline.backend, "run", counting)
    prediction = await answer(log if same_server else log_on(store), talk[-1], ServedModel(pipeline, pools))
    assert len(encoded) == 1 and agrees(prediction, wanted)
    assert prediction.model_version == pipeline.manifest.model_version != model.version
