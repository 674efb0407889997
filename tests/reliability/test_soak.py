import sys

import pytest

from benchmarks.soak import MOST_GROWTH, growth, soak


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
async def test_the_server_does_not_grow_with_each_new_model(tmp_path, tiny_model, other_model):
    samples = [sample async for sample in soak(tmp_path, [tiny_model, other_model], turns=800, callers=4, swaps=20)]
    assert len({sample.model_version for sample in samples}) == 2
    assert growth(samples, "server") < MOST_GROWTH
