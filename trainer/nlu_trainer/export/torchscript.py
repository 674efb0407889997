"""The graphs as TorchScript that runs on whichever device it is loaded onto."""

import warnings
from typing import Any

import torch
from torch.jit import ScriptModule
from transformers.utils import logging

from nlu_trainer.export.prepare import example_tensors, lean
from nlu_trainer.export.rmcnn import cut_launches
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.model import Network


@torch.no_grad()
def to_torchscript(network: Network, half: bool = False) -> dict[str, ScriptModule]:
    """The network must be on the CPU. Triton never calls `eval()`, so dropout is switched off here.

    With `half` the encoders compute in FP16. The heads never do: they are tiny, and nearness needs its digits.
    """
    network.eval()
    # Tracing touches every attribute of the model, and some of them log.
    logging.set_verbosity_error()
    # TorchScript is deprecated, and says so, but it is what Triton's libtorch backend loads.
    with warnings.catch_warnings(action="ignore"):
        return {name: _compile(network, name, half) for name in network.graphs}


def _compile(network: Network, name: str, half: bool) -> ScriptModule:
    graph = lean(network.graphs[name])
    if half and name in network.encoders:
        graph.half()
    cut_launches(graph)
    if not isinstance(graph, BertEncoder):
        return torch.jit.script(graph)
    # Hugging Face models cannot be scripted.
    traced: ScriptModule = torch.jit.trace(graph, tuple(example_tensors(network)[name].inputs.values()))
    _follow_input_device(traced)
    return traced


def _follow_input_device(traced: Any) -> None:
    """Tracing records the CPU wherever code asked for a tensor's device. Put the question back."""
    for module in traced.modules():
        if not module._c._has_method("forward"):
            continue
        graph = module.graph
        constants = [node for node in graph.findAllNodes("prim::Constant") if str(node.output().type()) == "Device"]
        if not constants:
            continue
        tensor = next(value for value in graph.inputs() if value.type().kind() == "TensorType")
        device = graph.prependNode(graph.create("prim::device", [tensor]))
        device.output().setType(constants[0].output().type())
        for constant in constants:
            constant.output().replaceAllUsesWith(device.output())
            constant.destroy()
