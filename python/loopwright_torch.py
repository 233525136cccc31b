"""Writes a PyTorch function as an MLIR file that loopwright's open() reads. It needs the package torch-mlir.

    export_mlir(lambda x, w: torch.relu(x @ w), (x, w), "layer.mlir")

emit("torch", "layer_op.py") is the way back. docs/pytorch.md describes both.
"""
import inspect
import os
import pathlib
import re
from typing import Any, Callable, Mapping, Optional, Sequence, Union

import torch

__all__ = ["export_mlir", "weights"]


def weights(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Returns a module's parameters and then its buffers, in the order in which its kernel takes them."""
    return {name: tensor.detach() for name, tensor in [*module.named_parameters(), *module.named_buffers()]}


class _Flattened(torch.nn.Module):
    """Takes the weights after the inputs, since torch-mlir would otherwise write their values into the file."""

    def __init__(self, function: Callable[..., Any], weight_names: Sequence[str]) -> None:
        super().__init__()

        # A closure hides the function from torch.export, which would adopt a module's parameters.
        def call(*tensors: torch.Tensor) -> Any:
            if not weight_names:
                return function(*tensors)
            count = len(tensors) - len(weight_names)
            return torch.func.functional_call(function, dict(zip(weight_names, tensors[count:])), tensors[:count])

        self.call = call

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.call(*tensors)


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: Optional[torch.Tensor] = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: Optional[float] = None,
    enable_gqa: bool = False,
) -> Any:
    """Spells out 16-bit attention as PyTorch's GPU kernels compute it, with 16-bit factors and sums in f32.

    Its own decomposition widens every factor to f32, which no tensor core takes.
    """
    if dropout_p or query.dtype not in (torch.float16, torch.bfloat16):
        return NotImplemented
    if enable_gqa:
        key, value = (each.repeat_interleave(query.shape[-3] // each.shape[-3], -3) for each in (key, value))
    scores = (query.float() @ key.float().transpose(-1, -2)) * (query.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        later = torch.arange(key.shape[-2]) > torch.arange(query.shape[-2])[:, None]
        scores = scores.masked_fill(later, float("-inf"))
    if attn_mask is None:
        return scores.softmax(-1).to(value.dtype) @ value
    bias = torch.where(attn_mask, 0.0, float("-inf")) if attn_mask.dtype == torch.bool else attn_mask.float()
    # A query that may see no key gives zeroes, and not NaNs.
    sees_nothing = bias.amax(-1, keepdim=True) == float("-inf")
    return torch.where(sees_nothing, 0.0, (scores + bias).softmax(-1).to(value.dtype) @ value)


def _input_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):
        return [""] * count
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return (names + [""] * count)[:count]


def _with_names(text: str, names: Sequence[str]) -> str:
    """Gives %arg0 and the rest their names from Python, where the file and the kernel language leave those free."""
    taken, spellings = set(re.findall(r"%(\w+)", text)), {}
    for position, name in enumerate(names):
        name = name.replace(".", "_")
        if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) and name not in taken:
            taken.add(name)
            spellings[f"%arg{position}"] = f"%{name}"
    return re.sub(r"%arg\d+\b", lambda match: spellings.get(match[0], match[0]), text)


def _with_constants_in_place(text: str) -> str:
    """Moves constants out of the table of resources at the end, since open() takes one that is there for an input."""
    code, _, resources = text.partition("{-#")
    # The first four bytes of a resource give its alignment.
    values = dict(re.findall(r'(\S+): "0x[0-9A-Fa-f]{8}([0-9A-Fa-f]*)"', resources))
    return re.sub(r"dense_resource<([^>]+)>", lambda match: f'dense<"0x{values[match[1]]}">', code)


def export_mlir(
    function: Callable[..., Any],
    inputs: Sequence[torch.Tensor],
    path: Union[str, "os.PathLike[str]"],
    *,
    name: Optional[str] = None,
    dynamic_shapes: Optional[Sequence[Optional[Mapping[int, Any]]]] = None,
) -> str:
    """Writes a function or a module, at the shapes and types of some inputs, to a file. Returns the text.

    The kernel takes the inputs, and then a module's `weights`. `name` is the kernel's, and by default the file's.
    `dynamic_shapes` has an entry for each input, as in torch.export: None, or {dimension: torch.export.Dim(...)}.
    """
    if isinstance(inputs, torch.Tensor) or not all(isinstance(each, torch.Tensor) for each in inputs):
        raise TypeError("the inputs must be a tuple of tensors, as in (x,); give numbers to the function beforehand")
    if dynamic_shapes is not None and len(dynamic_shapes) != len(inputs):
        raise ValueError(f"dynamic_shapes must have an entry for each of the {len(inputs)} inputs")
    if name is None:
        name = re.sub(r"^(?![A-Za-z])", "f", re.sub(r"[^A-Za-z0-9_]", "_", pathlib.Path(path).stem))
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(f"the name {name!r} must be made of letters, digits and _, with a letter first")
    try:
        from torch_mlir import fx
    except ImportError as error:
        raise ImportError(f"export_mlir needs torch-mlir ({error}): pip install torch-mlir") from error

    own = weights(function) if isinstance(function, torch.nn.Module) else {}
    # Only shapes and types matter. New tensors also keep two inputs apart when one example is given for both.
    examples = tuple(torch.zeros(each.shape, dtype=each.dtype) for each in [*inputs, *own.values()])
    shapes = None if dynamic_shapes is None else ((*dynamic_shapes, *[None] * len(own)),)
    program = torch.export.export(_Flattened(function, list(own)), examples, dynamic_shapes=shapes)
    program = program.run_decompositions({torch.ops.aten.scaled_dot_product_attention.default: _attention})
    module = fx.export_and_import(program, output_type="linalg-on-tensors", func_name=name)
    text = _with_names(_with_constants_in_place(str(module)), [*_input_names(function, len(inputs)), *own])
    pathlib.Path(path).write_text(text)
    return text
