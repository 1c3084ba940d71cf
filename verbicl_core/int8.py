"""Runs a network's linear layers in 8-bit integers on an x86 CPU.

A few channels of a language model's activations are far larger than the rest, and torch's own dynamic
quantisation, with one scale for a whole tensor, rounds the rest to nothing. So weights and inputs are both
turned by the same rotation, which spreads those channels out and leaves the product as it was, and then
each weight row and each token gets its own scale.

The tensors are plain ones, multiplied by the oneDNN kernels that torch's compiler uses for int8. `torch._int_mm`
would do the same, but on a CPU without VNNI it is a plain loop, many times slower than float32.
"""

from collections.abc import Callable

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn
from transformers import PreTrainedModel

BLOCK = 16
# Without VNNI a CPU adds pairs of products in 16 bits, which 8-bit weights could overflow.
WEIGHT_STEPS = 63
INPUT_STEPS = 127
# The kernel is fast only for unsigned inputs, so this is added to each, and its product taken off again.
_INPUT_ZERO = 128
# The output's scale, zero and type, and no activation.
_PLAIN_FLOATS: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")
# A kernel is compiled for each number of rows, so large numbers are rounded up to a multiple of this.
_ROW_STEP = 8
_ROTATION = torch.tensor(hadamard(BLOCK) / BLOCK**0.5, dtype=torch.float32)
_SAME_INPUT = (
    ("q_proj", "k_proj", "v_proj"),
    ("gate_proj", "up_proj"),
    ("query", "key", "value"),
    ("q_lin", "k_lin", "v_lin"),
    ("q", "k", "v"),
)
# Their code only calls its linear layers. Some other architectures read the weights directly.
ARCHITECTURES = {"llama", "mistral", "phi3", "qwen2", "qwen3", "smollm3"}
ENCODERS = {"bert", "distilbert", "mpnet", "roberta", "xlm-roberta"}


def suits(network: PreTrainedModel) -> bool:
    """Says whether the network can run in int8. That takes an x86 CPU with AVX2 or better."""
    return (
        network.config.model_type in ARCHITECTURES | ENCODERS
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        and torch.backends.mkldnn.is_available()
        and all(hasattr(torch.ops.onednn, name) for name in ("qlinear_pointwise", "qconv_pointwise"))
    )


def quantise(network: nn.Module) -> None:
    for parent in list(network.modules()):
        layers = {
            name: layer
            for name, layer in parent.named_children()
            if type(layer) is nn.Linear and layer.in_features % BLOCK == 0
        }
        joined = next((names for names in _SAME_INPUT if layers.keys() >= set(names)), ())
        for names in filter(None, [joined, *([name] for name in layers if name not in joined)]):
            product = _Product([layers[name] for name in names])
            for place, name in enumerate(names):
                setattr(parent, name, _Linear(product, place))


def product_of(layer: "_Linear") -> Callable[[Tensor], Tensor]:
    """Returns a quantised layer as a function of a matrix. Layers that share an input come side by side."""
    return layer.product.multiply


def _rotated(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the rotated rows, and the largest magnitude in each."""
    rotated = torch.mm(rows.reshape(-1, BLOCK), _ROTATION).view(-1, rows.shape[-1])
    largest = torch.maximum(rotated.amax(-1, keepdim=True), rotated.amin(-1, keepdim=True).neg_())
    return rotated, largest.clamp_min_(1e-12)


def _has_vnni() -> bool:
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_vnni", "avx_vnni"))


def _matrix_kernel(weights: Tensor, scales: Tensor, offsets: Tensor) -> Callable[[Tensor], Tensor]:
    """Returns a function from rows of bytes to `rows @ weights.T * scales + offsets`."""
    packed = torch.ops.onednn.qlinear_prepack(weights, None)
    operands = packed, scales, torch.zeros(len(weights), dtype=torch.long), offsets
    return lambda rows: torch.ops.onednn.qlinear_pointwise.default(rows, 1.0, 0, *operands, *_PLAIN_FLOATS)


def _convolution_kernel(weights: Tensor, scales: Tensor, offsets: Tensor) -> Callable[[Tensor], Tensor]:
    """Does the same as a 1x1 convolution. Without VNNI, the other kernel packs its weights again on every call."""
    geometry = [1, 1], [0, 0], [1, 1], 1  # stride, padding, dilation and groups
    packed = torch.ops.onednn.qconv_prepack(weights[..., None, None], scales, 1.0, 0, *geometry)
    operands = packed, scales, torch.zeros(1, dtype=torch.long), offsets, *geometry

    def multiply(rows: Tensor) -> Tensor:
        image = rows.view(1, 1, *rows.shape).permute(0, 3, 1, 2)
        output: Tensor = torch.ops.onednn.qconv_pointwise.default(image, 1.0, 0, *operands, *_PLAIN_FLOATS)
        return output.permute(0, 2, 3, 1).view(rows.shape[0], -1)

    return multiply


class _Product:
    """Multiplies an input by the weights of several layers at once, since each call of the kernel has a fixed cost."""

    def __init__(self, layers: list[nn.Linear]) -> None:
        self._sizes = [layer.out_features for layer in layers]
        self._bias = None
        if any(layer.bias is not None for layer in layers):
            biases: list[Tensor] = [
                torch.zeros(each.out_features) if each.bias is None else each.bias for each in layers
            ]
            self._bias = torch.cat(biases).detach().float()
        rows, largest = _rotated(torch.cat([layer.weight.detach() for layer in layers]).float())
        steps = rows.mul_(WEIGHT_STEPS / largest).round_()
        scales = largest[:, 0] / (WEIGHT_STEPS * INPUT_STEPS)
        kernel = _matrix_kernel if _has_vnni() else _convolution_kernel
        self._kernel = kernel(steps.to(torch.int8), scales, -_INPUT_ZERO * steps.sum(1) * scales)
        self._last: tuple[Tensor, tuple[Tensor, ...]] | None = None

    def __call__(self, rows: Tensor, place: int) -> Tensor:
        """Returns one layer's output. The others' are kept until the last has been taken."""
        last = self._last
        if last is None or last[0] is not rows:
            last = (
                rows,
                self.multiply(rows.detach()).view(*rows.shape[:-1], -1).split_with_sizes(self._sizes, -1),
            )
        self._last = last if place + 1 < len(self._sizes) else None
        return last[1][place]

    def multiply(self, rows: Tensor) -> Tensor:
        """With few rows, each operation costs more to call than to do, so there are as few as can be."""
        rotated, largest = _rotated(rows)
        # The cast rounds down, so a half is added first. It is three times as fast by way of 16 bits.
        steps = rotated.mul_(largest.reciprocal().mul_(INPUT_STEPS)).add_(_INPUT_ZERO + 0.5).short()
        count, width = steps.shape
        if count < 4 * _ROW_STEP or not count % _ROW_STEP:
            output = self._kernel(steps.byte())
        else:
            padded = torch.empty(count + -count % _ROW_STEP, width, dtype=torch.uint8)
            padded[:count] = steps
            output = self._kernel(padded)[:count]
        output.mul_(largest)
        return output if self._bias is None else output.add_(self._bias)


class _Linear(nn.Module):
    def __init__(self, product: _Product, place: int) -> None:
        super().__init__()
        self.product, self._place = product, place

    def forward(self, rows: Tensor) -> Tensor:
        return self.product(rows, self._place)
