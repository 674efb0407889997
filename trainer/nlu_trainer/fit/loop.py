"""The optimisation loop that every training stage shares, with its faster dropout for the CPU."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from nlu_data.errors import UserError
from nlu_server.allocator import keep_freed_memory
from nlu_trainer.recipe import Effort

# The number of steps between checks for divergence.
_CHECK_EVERY = 50
_INT16_VALUES = 2**16


def minimise(
    loss: Callable[[], Tensor], efforts: Mapping[nn.Module, Effort], steps: int, progress: Iterable[int]
) -> None:
    """Train each module with AdamW at its own learning rate, with linear warm-up and decay and gradient clipping.

    `loss` draws the next batch and returns its loss. `progress` yields the numbers of the steps.
    """
    trainable = {module: [weight for weight in module.parameters() if weight.requires_grad] for module in efforts}
    groups = [
        {"params": trainable[module], "lr": effort.learning_rate, "weight_decay": effort.weight_decay}
        for module, effort in efforts.items()
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    warmup = max(1, steps // 10)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warmup, (steps - step) / max(1, steps - warmup))
    )
    keep_freed_memory()
    with training_mode(efforts):
        for step in progress:
            loss().backward()
            norms = [nn.utils.clip_grad_norm_(weights, 1.0, foreach=True) for weights in trainable.values()]
            # Checking synchronises with the GPU. It can be rare, because a NaN never goes away.
            if (step % _CHECK_EVERY == 0 or step == steps - 1) and not all(norm.isfinite() for norm in norms):
                raise UserError(
                    f"training diverged by step {step + 1:,} of {steps:,}: set a lower effort.learning_rate"
                )
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()


@contextmanager
def training_mode(modules: Iterable[nn.Module]) -> Iterator[None]:
    """Turn on the modules' dropout. On the CPU, `fast_dropout` replaces every layer of it, in BERT too."""
    with ExitStack() as stack:
        for module in modules:
            stack.callback(module.train().eval)
            if next(module.parameters()).is_cpu:
                for layer in module.modules():
                    if isinstance(layer, nn.Dropout) and layer.p:
                        stack.enter_context(layer.eval().register_forward_hook(_drop_output))
        yield


def _drop_output(layer: nn.Dropout, _: object, output: Tensor) -> Tensor:
    return fast_dropout(output, layer.p)


def fast_dropout(values: Tensor, rate: float) -> Tensor:
    """Dropout that gets four 16-bit draws from each 64-bit random number, so `rate` is rounded to 1/65,536."""
    count = values.numel()
    draws = torch.empty(-(-count // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)[:count]
    dropped = min(round(rate * _INT16_VALUES), _INT16_VALUES - 1)
    kept = draws.ge_(dropped - _INT16_VALUES // 2).view(values.shape).to(values.dtype)
    return values * kept.mul_(_INT16_VALUES / (_INT16_VALUES - dropped))
