"""The optimisation loop that every training stage shares."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from nlu_data.errors import UserError
from nlu_server.allocator import keep_freed_memory
from nlu_trainer.recipe import Effort

_CHECK_EVERY = 50

_LEVELS = 2**16


def choose_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def make_repeatable(seed: int) -> None:
    # cuBLAS repeats its results only with a fixed workspace.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.manual_seed(seed)


def reduced_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """BF16 for BERT's matrix products where the hardware has it: emulated, it is slower than FP32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native and wanted)


def minimise(
    loss: Callable[[], Tensor], efforts: Mapping[nn.Module, Effort], steps: int, counter: Iterable[int]
) -> None:
    """Train each module at its rate, rising for a tenth of the steps and then falling to zero."""
    trainable = {module: [weight for weight in module.parameters() if weight.requires_grad] for module in efforts}
    groups = [
        {"params": trainable[module], "lr": effort.learning_rate, "weight_decay": effort.weight_decay}
        for module, effort in efforts.items()
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    rise = max(1, steps // 10)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / rise, (steps - step) / max(1, steps - rise))
    )
    keep_freed_memory()
    with training_mode(efforts):
        for step in counter:
            loss().backward()
            norms = [nn.utils.clip_grad_norm_(weights, 1.0, foreach=True) for weights in trainable.values()]
            # A check waits for the GPU, and what is not finite stays so.
            if (step % _CHECK_EVERY == 0 or step == steps - 1) and not all(norm.isfinite() for norm in norms):
                raise UserError(
                    f"training diverged by step {step + 1:,} of {steps:,}: set a lower effort.learning_rate"
                )
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()


def drop(values: Tensor, share: float) -> Tensor:
    """Cuts each 64-bit random number into four, so the share is rounded to one part in 65,536."""
    count = values.numel()
    draws = torch.empty(-(-count // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)[:count]
    dropped = min(round(share * _LEVELS), _LEVELS - 1)
    kept = draws.ge_(dropped - _LEVELS // 2).view(values.shape).to(values.dtype)
    return values * kept.mul_(_LEVELS / (_LEVELS - dropped))


@contextmanager
def training_mode(modules: Iterable[nn.Module]) -> Iterator[None]:
    """Turn on the modules' dropout. On the CPU `drop` stands in for each layer, those of a pretrained model too."""
    with ExitStack() as stack:
        for module in modules:
            stack.callback(module.train().eval)
            if next(module.parameters()).is_cpu:
                for layer in module.modules():
                    if isinstance(layer, nn.Dropout) and layer.p:
                        stack.enter_context(layer.eval().register_forward_hook(_drop_output))
        yield


def _drop_output(layer: nn.Dropout, _: object, output: Tensor) -> Tensor:
    return drop(output, layer.p)
