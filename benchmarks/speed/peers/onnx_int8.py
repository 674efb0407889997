"""The speed baseline: MiniLM in ONNX Runtime, with fused operators and dynamic int8, on one thread.

Its head is logistic regression on the encoder as published. Fine-tuning would raise its accuracy at the same speed.
"""

import json
import time
from functools import partial
from pathlib import Path

import onnxruntime

from benchmarks.speed.peers import minilm
from benchmarks.speed.peers.worker import Predict

_BATCH_SIZES = (2, 4, 8, 16, 32, 64)
_TRIAL_TEXTS = 256
_FUSED = {"Attention", "LayerNormalization", "Gelu"}
# Slower than their parts, so the product does without them too.
_SLOWER_FUSED = ["SkipLayerNormFusion", "BiasGeluFusion"]


def train(texts: list[str], intents: list[str], folder: Path) -> None:
    _export(folder)
    minilm.save_tokenizer(folder)
    minilm.fit_head(minilm.embed(minilm.load_tokenizer(folder), _network(folder), 16, texts), intents, folder)
    # Neighbours in length, as a large file's batches are. A few texts of all lengths would favour small batches.
    by_length = sorted(texts, key=len)
    middle = max(0, (len(texts) - _TRIAL_TEXTS) // 2)
    (folder / "trial.json").write_text(json.dumps(by_length[middle : middle + _TRIAL_TEXTS]))


def load(folder: Path) -> Predict:
    """With the batch size that is fastest on this machine."""
    embed = partial(minilm.embed, minilm.load_tokenizer(folder), _network(folder))
    trial = json.loads((folder / "trial.json").read_text())

    def cost(batch_size: int) -> float:
        embed(batch_size, trial[-batch_size:])
        spent = time.process_time()
        embed(batch_size, trial)
        return time.process_time() - spent

    return minilm.with_head(partial(embed, min(_BATCH_SIZES, key=cost)), folder)


def _network(folder: Path) -> minilm.Network:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        folder / "int8.onnx", options, ["CPUExecutionProvider"], disabled_optimizers=_SLOWER_FUSED
    )
    return lambda ids, mask: session.run(None, {"ids": ids, "mask": mask})[0]


def _export(folder: Path) -> None:
    import onnx
    import torch
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.transformers.fusion_options import FusionOptions
    from onnxruntime.transformers.optimizer import optimize_model
    from transformers import AutoModel

    from benchmarks.speed.peers.classic_bert import ClassicBert

    bert = AutoModel.from_pretrained(minilm.NAME).eval()
    example = (torch.ones(2, 8, dtype=torch.int64), torch.ones(2, 8, dtype=torch.int64))
    axes = {name: {0: "batch", 1: "tokens"} for name in ("ids", "mask", "states")}
    fp32 = folder / "fp32.onnx"
    torch.onnx.export(
        ClassicBert(bert).eval(),
        example,
        fp32,
        input_names=["ids", "mask"],
        output_names=["states"],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )
    fusions = FusionOptions("bert")
    fusions.enable_skip_layer_norm = fusions.enable_bias_skip_layer_norm = fusions.enable_bias_gelu = False
    fused = optimize_model(str(fp32), "bert", bert.config.num_attention_heads, bert.config.hidden_size, fusions)
    counts = fused.get_fused_operator_statistics()
    if missed := [name for name in _FUSED if counts[name] < bert.config.num_hidden_layers]:
        raise RuntimeError(f"ONNX Runtime did not fuse {missed}, so this baseline would be too easy to beat")
    fused.save_model_to_file(str(fp32))
    quantize_dynamic(
        fp32,
        folder / "int8.onnx",
        op_types_to_quantize=["MatMul", "Attention"],
        # Seven bits cannot overflow on a CPU without VNNI, and cost no speed.
        per_channel=True,
        reduce_range=True,
        weight_type=QuantType.QInt8,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    fp32.unlink()
