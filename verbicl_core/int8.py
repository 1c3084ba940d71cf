"""Runs a network's linear layers in 8-bit integers on an x86 CPU.

A few channels of a language model's activations are far larger than the rest, and torch's own dynamic
quantisation, with one scale for a whole tensor, rounds the rest to nothing. So weights and inputs are both
turned by the same rotation, which spreads those channels out and leaves the product as it was, and then
each weight row and each token gets its own scale.
"""

import warnings

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

BLOCK = 16
# Without VNNI a CPU adds pairs of products in 16 bits, which 8-bit weights could overflow.
WEIGHT_STEPS = 63
INPUT_STEPS = 127
_KERNEL = "linear_with_input_q_dq_qweight_dq_output_fp32"
# Their code only calls its linear layers. Some other architectures read the weights directly.
ARCHITECTURES = {"llama", "mistral", "phi3", "qwen2", "qwen3", "smollm3"}
ENCODERS = {"bert", "distilbert", "roberta", "xlm-roberta"}


def suits(network: PreTrainedModel) -> bool:
    """Says whether the network can run in int8. A torch release without these deprecated kernels cannot."""
    return (
        network.config.model_type in ARCHITECTURES | ENCODERS
        and hasattr(torch, "quantize_per_channel")
        and hasattr(torch.ops.quantized, _KERNEL)
        and torch.backends.quantized.engine in ("x86", "fbgemm")
    )


def quantise(network: nn.Module) -> None:
    inputs = _InputRotation()
    for parent in list(network.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear and layer.in_features % BLOCK == 0:
                setattr(parent, name, _Linear(layer, inputs))


class _InputRotation:
    """Rotates and scales an input once, however many layers in a row read it."""

    def __init__(self) -> None:
        self._rotation = torch.ones(1, 1)
        while len(self._rotation) < BLOCK:
            self._rotation = torch.kron(self._rotation, torch.tensor([[1.0, 1.0], [1.0, -1.0]])) / 2**0.5
        self._last: tuple[Tensor, Tensor, Tensor] | None = None

    def rotate(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the rotated rows, and the largest magnitude in each."""
        rotated = (rows.reshape(-1, BLOCK) @ self._rotation).view(rows.shape)
        largest = torch.maximum(rotated.amax(-1, keepdim=True), -rotated.amin(-1, keepdim=True))
        return rotated, largest.clamp_min_(1e-12)

    def __call__(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        if self._last is None or self._last[0] is not rows:
            rotated, scales = self.rotate(rows)
            self._last = rows, rotated.div_(scales), scales
        return self._last[1:]


class _Linear(nn.Module):
    def __init__(self, layer: nn.Linear, inputs: _InputRotation) -> None:
        super().__init__()
        self._inputs = inputs
        self._bias = layer.bias
        self._kernel = getattr(torch.ops.quantized, _KERNEL).default
        rows, scales = inputs.rotate(layer.weight.detach().float())
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            weights = torch.quantize_per_channel(
                rows, scales[:, 0] / WEIGHT_STEPS, torch.zeros(len(rows)).long(), 0, torch.qint8
            )
        self._weights = torch.ops.quantized.linear_prepack(weights, None)

    def forward(self, rows: Tensor) -> Tensor:
        scaled, scales = self._inputs(rows)
        output: Tensor = self._kernel(scaled, 1 / INPUT_STEPS, 128, self._weights).mul_(scales)
        return output if self._bias is None else output.add_(self._bias)
