"""Pipelines as PyTorch operators, with gradients that Bromide derives and schedules."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Sequence
from typing import Any

import torch

from . import _core
from ._buffer import Buffer
from ._func import Func
from ._gradients import backward_pipeline
from ._pipeline import Pipeline
from ._program import Program
from ._runnable import Precision
from ._target import Target, TargetLike

__all__ = ["Operator", "operator"]

Tensors = list[torch.Tensor]
Numbers = list[Any]


class _Kernel:
    """One pipeline, with its programs and backward pipelines, each made when first needed.

    A call's arguments are `numbers`, with each of `tensors` at its position in `places`.
    """

    def __init__(self, key: str, text: str, target: str | None, precision: Precision) -> None:
        self.key, self.target, self.precision = key, target, precision
        self.pipeline = Pipeline.parse(text)
        self.programs = {"reference": self.pipeline.compile("reference")}
        everything = self.programs["reference"].parameters
        self.arguments = [each for each in everything if each.kind != "output"]
        self.outputs = [each for each in everything if each.kind == "output"]
        self.backwards: dict[tuple[str, ...], tuple[_Kernel, list[str]]] = {}

    def run(
        self, tensors: Tensors, places: list[int], numbers: Numbers, shape: list[int]
    ) -> Tensors:
        target = self.target or ("cuda" if any(each.is_cuda for each in tensors) else "cpu")
        program = self.programs.get(target) or self._compile(target)
        arguments = list(numbers)
        for place, tensor in zip(places, tensors, strict=True):
            is_scalar = self.arguments[place].kind == "scalar"
            arguments[place] = tensor.item() if is_scalar else tensor
        results = program(*arguments, shape=shape or None)
        results = results if isinstance(results, tuple) else (results,)
        # A pipeline without inputs gives NumPy's arrays.
        return [
            each if isinstance(each, torch.Tensor) else torch.as_tensor(each) for each in results
        ]

    def _compile(self, target: str) -> Program:
        program = self.pipeline.compile(target, precision=self.precision)
        return self.programs.setdefault(target, program)

    def outline(
        self, tensors: Tensors, places: list[int], numbers: Numbers, shape: list[int]
    ) -> Tensors:
        """Tensors like those of `run`, for tracing."""
        arguments = [_plain(each) for each in numbers]
        inputs = []
        for place, tensor in zip(places, tensors, strict=True):
            if self.arguments[place].kind == "input":
                extents = [int(size) for size in reversed(tensor.shape)]
                outline = _core.Array.outline(self.arguments[place].type.name, extents)
                arguments[place] = Buffer(outline)
                inputs.append(tensor)
        device = next((each.device for each in inputs if each.is_cuda), "cpu")
        named = {"shape": [int(size) for size in shape] or None}
        layouts = self.programs["reference"]._output_layouts(tuple(arguments), named)
        return [
            torch.empty_strided(
                sizes, strides, dtype=getattr(torch, each.type.array_name), device=device
            )
            for (sizes, strides), each in zip(layouts, self.outputs, strict=True)
        ]

    def backward(self, names: tuple[str, ...]) -> tuple[_Kernel, list[str]]:
        """The kernel for the gradients by `names`, and the name of each output's adjoint."""
        if names not in self.backwards:
            derived = backward_pipeline(self.pipeline, names)
            kernel = _kernel_for(derived.pipeline.to_text(), self.target, self.precision)
            self.backwards[names] = kernel, derived.adjoints
        return self.backwards[names]


def _plain(number: Any) -> Any:
    if isinstance(number, torch.SymInt):
        return int(number)
    return float(number) if isinstance(number, torch.SymFloat) else number


# Traced graphs name their kernels by key, and may outlive the operators.
_kernels: dict[str, _Kernel] = {}
_kernels_lock = threading.Lock()


def _kernel_for(text: str, target: str | None, precision: Precision) -> _Kernel:
    key = hashlib.sha256(f"{target} {precision} {text}".encode()).hexdigest()[:32]
    with _kernels_lock:
        if key not in _kernels:
            _kernels[key] = _Kernel(key, text, target, precision)
        return _kernels[key]


def _gradients(ctx: Any, needed: Sequence[bool], adjoints: Sequence[Any]) -> list[Any]:
    """One for each tensor of the forward call."""
    forward, tensors = _kernels[ctx.key], ctx.saved_tensors
    names = [forward.arguments[place].name for place in ctx.places]
    wanted = tuple(name for name, is_needed in zip(names, needed, strict=True) if is_needed)
    kernel, adjoint_names = forward.backward(wanted)
    values = {each.name: n for each, n in zip(forward.arguments, ctx.numbers, strict=True)}
    values.update(zip(names, tensors, strict=True))
    values.update(zip(adjoint_names, adjoints, strict=True))
    results = _call(kernel.key, [values[each.name] for each in kernel.arguments], [])
    by_name = dict(zip(wanted, results, strict=True))
    # A scalar's tensor may have any shape of one element, type and device.
    return [
        by_name[name].reshape(tensor.shape).to(tensor) if name in by_name else None
        for name, tensor in zip(names, tensors, strict=True)
    ]


def _save(ctx: Any, key: str, tensors: Sequence[Any], places: list[int], numbers: Numbers) -> None:
    ctx.key, ctx.places, ctx.numbers = key, places, numbers
    ctx.save_for_backward(*tensors)


class _EagerCall(torch.autograd.Function):  # type: ignore[misc]
    """It costs less on each call than the registered operator, which torch.compile needs."""

    @staticmethod
    def forward(ctx: Any, details: tuple[str, list[int], Numbers, list[int]], *tensors: Any) -> Any:
        key, places, numbers, shape = details
        _save(ctx, key, tensors, places, numbers)
        return tuple(_kernels[key].run(list(tensors), places, numbers, shape))

    @staticmethod
    def backward(ctx: Any, *adjoints: Any) -> Any:
        return None, *_gradients(ctx, ctx.needs_input_grad[1:], adjoints)


def _run(key: str, tensors: Tensors, places: list[int], numbers: Numbers, shape: Any) -> Tensors:
    with torch.no_grad():
        return _kernels[key].run(tensors, places, numbers, shape)


def _traced_backward(ctx: Any, adjoints: Tensors) -> Any:
    gradients = _gradients(ctx, ctx.needs_input_grad[1], adjoints)
    # The other arguments must come back in the form that they were given.
    nothing: list[Any] = [[] if each == [] else None for each in ctx.needs_input_grad[2:]]
    return None, gradients, *nothing


_traced_call = torch.library.custom_op(
    "bromide::call",
    _run,
    mutates_args=(),
    schema="(str key, Tensor[] tensors, int[] places, Scalar[] numbers, SymInt[] shape)->Tensor[]",
)
_traced_call.register_fake(lambda key, *rest: _kernels[key].outline(*rest))
_traced_call.register_autograd(
    _traced_backward, setup_context=lambda ctx, inputs, output: _save(ctx, *inputs[:4])
)


def _call(key: str, arguments: Sequence[Any], shape: list[int]) -> Sequence[torch.Tensor]:
    places = [i for i, each in enumerate(arguments) if isinstance(each, torch.Tensor)]
    tensors = [arguments[place] for place in places]
    numbers = [1 if isinstance(each, torch.Tensor) else each for each in arguments]
    is_plain = all(type(each) in (torch.Tensor, torch.nn.Parameter) for each in tensors)
    results: Sequence[torch.Tensor]
    if torch.compiler.is_compiling() or not is_plain:
        results = _traced_call(key, tensors, places, numbers, shape)
    else:
        results = _EagerCall.apply((key, places, numbers, shape), *tensors)
    return results


class Operator:
    """Call it with tensors and numbers, by position or by name; `shape` is as for a Program.

    A scalar may be a tensor of one element, and then gets a gradient too.
    """

    def __init__(self, kernel: _Kernel) -> None:
        self._key = kernel.key
        self._names = tuple(each.name for each in kernel.arguments)
        self._defaults = tuple(each.default for each in kernel.arguments)
        self._inputs = tuple(each.name for each in kernel.arguments if each.kind == "input")

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        shape = None if "shape" in self._names else named.pop("shape", None)
        arguments = list(args)
        for name, default in zip(
            self._names[len(args) :], self._defaults[len(args) :], strict=True
        ):
            arguments.append(named.pop(name, default))
        if named or len(args) > len(self._names) or any(each is None for each in arguments):
            raise TypeError(f"the operator takes each of {', '.join(self._names)} once")
        for name, given in zip(self._inputs, arguments, strict=False):
            if not isinstance(given, torch.Tensor):
                raise TypeError(f"'{name}' must be a tensor, not {type(given).__name__}")
        results = _call(self._key, arguments, list(shape or ()))
        return results[0] if len(results) == 1 else tuple(results)

    def __reduce__(self) -> Any:
        kernel = _kernels[self._key]
        return _restore, (kernel.pipeline.to_text(), kernel.target, kernel.precision)


def _restore(text: str, target: str | None, precision: Precision) -> Operator:
    return Operator(_kernel_for(text, target, precision))


def operator(
    pipeline: Pipeline | Func, target: TargetLike = None, *, precision: Precision | None = None
) -> Operator:
    """The pipeline as a function of tensors that autograd and torch.compile can see through.

    Without a target it runs where its tensors are.
    """
    name = None if target is None else str(Target(target))
    return _restore(pipeline.to_text(), name, precision or pipeline._usual_precision())
