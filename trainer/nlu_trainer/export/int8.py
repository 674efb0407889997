"""BERT's linear layers in int8, in a way that keeps a text's vector independent of its batch-mates.

ONNX Runtime's dynamic quantisation takes one scale from the whole batch. Here a scale is fixed, or is a token's own.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from nlu_trainer.export.bert import LeanBert

_MOST_WEIGHT = 127
# The fast kernels take unsigned activations.
_MOST_ACTIVATION = 255
# Room for text that is unlike the sample. Beyond it a value is clipped.
_HEADROOM = 1.1
# How much of the evening-out of channels favours the activations over the weights.
_EVENNESS = 0.75
# GELU's least value, and the step that stands for zero in its output.
_GELU_FLOOR, _GELU_ZERO = -0.17, 32

Batch = Mapping[str, Tensor]


@torch.no_grad()
def quantise(bert: LeanBert, sample: Iterable[Batch]) -> None:
    """`sample` is ordinary text, which shows how far each layer's inputs range."""
    ranges = _input_ranges(bert, sample)
    for layer in bert.layers:
        for name in ("project", "merge", "widen"):
            part = layer.get_submodule(name)
            # The other two read a layer norm, in which a few channels are always far larger than the rest.
            layer.add_module(name, FixedScale(part, ranges[part], evens_out=name != "merge"))
        layer.add_module("narrow", TokenScale(layer.get_submodule("narrow")))
    bert.table = nn.Parameter(bert.table.half())


def _input_ranges(bert: LeanBert, sample: Iterable[Batch]) -> dict[nn.Module, Tensor]:
    """For each linear layer, a row of its inputs' least values and a row of their greatest."""
    ranges: dict[nn.Module, Tensor] = {}

    def note(part: nn.Module, inputs: tuple[Tensor]) -> None:
        ranges[part] = torch.stack(torch.cat([ranges.get(part, inputs[0][:0]), inputs[0]]).aminmax(dim=0))

    for part in bert.layers.modules():
        if isinstance(part, nn.Linear):
            part.register_forward_pre_hook(note)
    for batch in sample:
        bert(**batch)
    return ranges


class _Int8Linear(nn.Module):
    """Each output has its own scale for the weights."""

    weight: Tensor
    scales: Tensor

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        # x86 without VNNI adds neighbouring products in 16 bits, so each pair of weights must fit as one does.
        pairs = pad(weight, [0, weight.shape[1] % 2]).unflatten(1, (-1, 2)).sum(2)
        scales = torch.cat([weight, pairs], dim=1).abs().amax(1, keepdim=True) / _MOST_WEIGHT
        self.register_buffer("weight", (weight / scales).nan_to_num().round().to(torch.int8).t().contiguous())
        self.register_buffer("scales", scales[:, 0])
        self.bias = bias


class FixedScale(_Int8Linear):
    """For inputs whose range is much the same for every token."""

    balance: Tensor | None

    def __init__(self, part: Any, extremes: Tensor, evens_out: bool) -> None:
        """`evens_out` scales each input and its weights toward one size, so that neither crowds out the others."""
        peaks = extremes.abs().amax(0) + 1e-6
        balance = (part.weight.abs().amax(0) + 1e-6) ** (1 - _EVENNESS) / peaks.clamp(min=peaks.median()) ** _EVENNESS
        super().__init__(part.weight / balance if evens_out else part.weight, part.bias)
        self.register_buffer("balance", balance if evens_out else None)
        least, most = (_HEADROOM * float(end) for end in (extremes * balance if evens_out else extremes).aminmax())
        self.step = (max(most, 0) - min(least, 0)) / _MOST_ACTIVATION
        self.zero = round(-min(least, 0) / self.step)

    def forward(self, rows: Tensor) -> Tensor:
        rows = rows if self.balance is None else rows * self.balance
        arguments = rows, self.weight, self.scales, self.bias, self.step, self.zero
        product: Tensor = _MultiplyFixed.apply(*arguments)  # type: ignore[no-untyped-call]
        return product


class TokenScale(_Int8Linear):
    """For GELU's output, which for a few tokens is a hundred times as large as for the rest."""

    def __init__(self, part: Any) -> None:
        super().__init__(part.weight, part.bias)

    def forward(self, rows: Tensor) -> Tensor:
        steps = (rows.amax(1) / (_MOST_ACTIVATION - _GELU_ZERO)).clamp(min=-_GELU_FLOOR / _GELU_ZERO)
        product: Tensor = _MultiplyByRow.apply(rows, self.weight, self.scales, steps)  # type: ignore[no-untyped-call]
        return product * steps.unsqueeze(1) + self.bias


class _MultiplyFixed(torch.autograd.Function):
    """Here and below, `symbolic` is what is exported. `forward` leaves out its rounding, and serves only the trace."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, scales: Tensor, bias: Tensor, *_: float) -> Tensor:
        return linear(rows, (weight * scales).t(), bias)

    @staticmethod
    def symbolic(graph: Any, rows: Any, weight: Any, scales: Any, bias: Any, step: float, zero: int) -> Any:
        size, origin = _constant(graph, step), _constant(graph, zero, torch.uint8)
        absent = graph.op("prim::Constant").setType(torch.OptionalType.ofTensor())
        inputs = graph.op("QuantizeLinear", rows, size, origin), weight, size, scales, origin, absent, bias
        return graph.op("com.microsoft::MatMulIntegerToFloat", *inputs).setType(rows.type().with_sizes([None] * 2))


class _MultiplyByRow(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, scales: Tensor, steps: Tensor) -> Tensor:
        return rows / steps.unsqueeze(1) @ (weight * scales)

    @staticmethod
    def symbolic(graph: Any, rows: Any, weight: Any, scales: Any, steps: Any) -> Any:
        origin = _constant(graph, _GELU_ZERO, torch.uint8)
        whole = graph.op("QuantizeLinear", rows, steps, graph.op("Expand", origin, graph.op("Shape", steps)), axis_i=0)
        inputs = whole, weight, _constant(graph, 1.0), scales, origin
        return graph.op("com.microsoft::MatMulIntegerToFloat", *inputs).setType(rows.type().with_sizes([None] * 2))


def _constant(graph: Any, value: float, dtype: torch.dtype | None = None) -> Any:
    return graph.op("Constant", value_t=torch.tensor(value, dtype=dtype))
