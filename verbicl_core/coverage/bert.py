"""A BERT's layers in int8, run without transformers' wrappers, which take a quarter of the time for one short text.

Texts of different lengths share each product, and only attention takes them apart. The sums are the same.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from verbicl_core import int8

# These differ only in their embeddings.
_ARCHITECTURES = {"bert", "roberta", "xlm-roberta"}
_Shapes = Sequence[torch.Size]


def suits(model: Any) -> bool:
    """Says whether this is such a model, with every linear layer in int8."""
    is_bert = model.config.model_type in _ARCHITECTURES and not model.config.is_decoder
    return is_bert and not any(type(each) is nn.Linear for each in model.modules())


def forward_of(model: Any) -> Callable[[Sequence[Tensor]], list[Tensor]]:
    """Returns a function from batches of token ids, each of one length and with no padding, to their last states."""
    layers = [_layer(each, model.config.num_attention_heads) for each in model.encoder.layer]

    def forward(batches: Sequence[Tensor]) -> list[Tensor]:
        shapes = [ids.shape for ids in batches]
        rows = torch.cat([model.embeddings(input_ids=ids).flatten(0, 1) for ids in batches])
        for layer in layers:
            rows = layer(rows, shapes)
        return [each.view(*shape, -1) for each, shape in _by_batch(rows, shapes)]

    return forward


def _layer(layer: Any, heads: int) -> Callable[[Tensor, _Shapes], Tensor]:
    queries_keys_values = int8.product_of(layer.attention.self.query)
    widen = int8.product_of(layer.intermediate.dense)
    activate = layer.intermediate.intermediate_act_fn.forward
    after_attention, after_widening = _output(layer.attention.output), _output(layer.output)

    def attend(rows: Tensor, shape: torch.Size) -> Tensor:
        query, key, value = rows.view(*shape, 3, heads, -1).permute(2, 0, 3, 1, 4).unbind()
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        return attended.transpose(1, 2).reshape(shape.numel(), -1)

    def forward(rows: Tensor, shapes: _Shapes) -> Tensor:
        attended = [attend(*each) for each in _by_batch(queries_keys_values(rows), shapes)]
        rows = after_attention(torch.cat(attended) if shapes[1:] else attended[0], rows)
        return after_widening(activate(widen(rows)), rows)

    return forward


def _by_batch(rows: Tensor, shapes: _Shapes) -> Iterable[tuple[Tensor, torch.Size]]:
    parts = rows.split_with_sizes([shape.numel() for shape in shapes]) if shapes[1:] else [rows]
    return zip(parts, shapes, strict=True)


def _output(output: Any) -> Callable[[Tensor, Tensor], Tensor]:
    multiply, norm = int8.product_of(output.dense), output.LayerNorm
    settings = norm.normalized_shape, norm.weight, norm.bias, norm.eps
    return lambda rows, residual: torch.layer_norm(multiply(rows).add_(residual), *settings)
