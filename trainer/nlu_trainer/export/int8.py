"""Quantises BERT's linear layers to int8, so that a text's embedding does not depend on the rest of its batch.

ONNX Runtime's dynamic quantisation takes one scale from the whole batch. Here a scale is static or per token.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from nlu_trainer.export.bert import InferenceBert

_MAX_WEIGHT = 127
# The fast kernels take unsigned activations.
_MAX_ACTIVATION = 255
# A margin for text that is unlike the calibration sample. Values beyond it are clipped.
_HEADROOM = 1.1
# SmoothQuant's alpha: how much of the channels' imbalance moves from the activations to the weights.
_SMOOTHING = 0.75
# GELU's minimum, and the zero point of its quantised output.
_GELU_FLOOR, _GELU_ZERO = -0.17, 32

Batch = Mapping[str, Tensor]


@torch.no_grad()
def quantise(bert: InferenceBert, sample: Iterable[Batch]) -> None:
    """Quantise in place. `sample` is ordinary text, on which the ranges of the activations are measured."""
    ranges = _input_ranges(bert, sample)
    for layer in bert.layers:
        for name in ("project", "merge", "widen"):
            module = layer.get_submodule(name)
            # `project` and `widen` follow a layer norm, whose output has a few outlier channels.
            layer.add_module(name, StaticLinear(module, ranges[module], smooth=name != "merge"))
        layer.add_module("narrow", PerTokenLinear(layer.get_submodule("narrow")))
        # It is a third faster, and its error is under a tenth of the smallest step to which its output is rounded.
        layer.add_module("gelu", nn.GELU("tanh"))
    if bert.table.rows.is_floating_point():
        bert.table.register_buffer("rows", bert.table.rows.half())


def _input_ranges(bert: InferenceBert, sample: Iterable[Batch]) -> dict[nn.Module, Tensor]:
    """For each linear layer, the minimum and the maximum of each input channel, as two rows."""
    ranges: dict[nn.Module, Tensor] = {}

    def record(module: nn.Module, inputs: tuple[Tensor]) -> None:
        ranges[module] = torch.stack(torch.cat([ranges.get(module, inputs[0][:0]), inputs[0]]).aminmax(dim=0))

    for module in bert.layers.modules():
        if isinstance(module, nn.Linear):
            module.register_forward_pre_hook(record)
    for batch in sample:
        bert(**batch)
    return ranges


class _Int8Linear(nn.Module):
    """Holds int8 weights, with one scale for each output channel."""

    weight: Tensor
    scales: Tensor

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        # x86 without VNNI adds neighbouring products in 16 bits, so each pair of weights must fit as one does.
        pairs = pad(weight, [0, weight.shape[1] % 2]).unflatten(1, (-1, 2)).sum(2)
        scales = torch.cat([weight, pairs], dim=1).abs().amax(1, keepdim=True) / _MAX_WEIGHT
        self.register_buffer("weight", (weight / scales).nan_to_num().round().to(torch.int8).t().contiguous())
        self.register_buffer("scales", scales[:, 0])
        self.bias = bias


class StaticLinear(_Int8Linear):
    """Static quantisation, for inputs whose range is about the same for every token."""

    balance: Tensor | None

    def __init__(self, module: Any, extremes: Tensor, smooth: bool) -> None:
        """`smooth` rescales each input channel and its weights, as SmoothQuant does, to flatten outliers."""
        peaks = extremes.abs().amax(0) + 1e-6
        balance = (module.weight.abs().amax(0) + 1e-6) ** (1 - _SMOOTHING) / peaks.clamp(
            min=peaks.median()
        ) ** _SMOOTHING
        super().__init__(module.weight / balance if smooth else module.weight, module.bias)
        self.register_buffer("balance", balance if smooth else None)
        low, high = (_HEADROOM * float(end) for end in (extremes * balance if smooth else extremes).aminmax())
        self.step = (max(high, 0) - min(low, 0)) / _MAX_ACTIVATION
        self.zero = round(-min(low, 0) / self.step)

    def forward(self, rows: Tensor) -> Tensor:
        rows = rows if self.balance is None else rows * self.balance
        arguments = rows, self.weight, self.scales, self.bias, self.step, self.zero
        product: Tensor = _MultiplyFixed.apply(*arguments)  # type: ignore[no-untyped-call]
        return product


class PerTokenLinear(_Int8Linear):
    """Per-token quantisation, for GELU's output, which for a few tokens is a hundred times the usual size."""

    def __init__(self, module: Any) -> None:
        super().__init__(module.weight, module.bias)

    def forward(self, rows: Tensor) -> Tensor:
        steps = (rows.amax(1) / (_MAX_ACTIVATION - _GELU_ZERO)).clamp(min=-_GELU_FLOOR / _GELU_ZERO)
        product: Tensor = _MultiplyByRow.apply(rows, self.weight, self.scales, steps)  # type: ignore[no-untyped-call]
        return product * steps.unsqueeze(1) + self.bias


class _MultiplyFixed(torch.autograd.Function):
    """Here and below, `symbolic` is what is exported. `forward` skips the rounding, and is only for tracing."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, scales: Tensor, bias: Tensor, *_: float) -> Tensor:
        return linear(rows, (weight * scales).t(), bias)

    @staticmethod
    def symbolic(graph: Any, rows: Any, weight: Any, scales: Any, bias: Any, step: float, zero: int) -> Any:
        size, zero_point = _constant(graph, step), _constant(graph, zero, torch.uint8)
        absent = graph.op("prim::Constant").setType(torch.OptionalType.ofTensor())
        inputs = graph.op("QuantizeLinear", rows, size, zero_point), weight, size, scales, zero_point, absent, bias
        return graph.op("com.microsoft::MatMulIntegerToFloat", *inputs).setType(rows.type().with_sizes([None] * 2))


class _MultiplyByRow(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, scales: Tensor, steps: Tensor) -> Tensor:
        return rows / steps.unsqueeze(1) @ (weight * scales)

    @staticmethod
    def symbolic(graph: Any, rows: Any, weight: Any, scales: Any, steps: Any) -> Any:
        zero_point = _constant(graph, _GELU_ZERO, torch.uint8)
        quantised = graph.op(
            "QuantizeLinear", rows, steps, graph.op("Expand", zero_point, graph.op("Shape", steps)), axis_i=0
        )
        inputs = quantised, weight, _constant(graph, 1.0), scales, zero_point
        return graph.op("com.microsoft::MatMulIntegerToFloat", *inputs).setType(rows.type().with_sizes([None] * 2))


def _constant(graph: Any, value: float, dtype: torch.dtype | None = None) -> Any:
    return graph.op("Constant", value_t=torch.tensor(value, dtype=dtype))
