import pytest

from benchmarks.one_answer import compare
from harness.tiny_models import write_unmarked


@pytest.mark.parametrize("backend", ["in-process", "triton"])
def test_dialogues_streamed_through_a_server_with_redis_get_the_answers_of_label(
    request, tiny_model, backend, tmp_path
):
    triton = request.getfixturevalue("triton_server").address if backend == "triton" else None
    comparison = compare(tiny_model, write_unmarked("validation.csv", tmp_path), triton)
    assert comparison.turns > 250
    assert comparison.agrees, comparison
