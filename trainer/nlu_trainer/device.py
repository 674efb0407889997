"""The device that training runs on: choosing it, moving arrays to it, its precision and its random seed."""

import os

import torch
from torch import Tensor

from nlu_server.model.graphs import Array


def choose_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def make_deterministic(seed: int) -> None:
    # cuBLAS is deterministic only with a fixed workspace.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.manual_seed(seed)


def reduced_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """Autocast to BF16 where the hardware supports it natively. Emulated BF16 is slower than FP32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native and wanted)


def to_device(array: Array, device: torch.device) -> Tensor:
    """Copy an array to the device, without waiting for the work that is queued there."""
    return torch.from_numpy(array).to(device, non_blocking=True)


def take(tensor: Tensor, rows: Array) -> Tensor:
    """Index a tensor's first axis with a NumPy array."""
    return tensor[to_device(rows, tensor.device)]
