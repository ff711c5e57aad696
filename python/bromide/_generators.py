"""Halide's generators: classes that declare a pipeline's arguments and build it in `generate`."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeAlias

from ._buffer import Buffer
from ._expr import Expr, ExprLike
from ._func import Func
from ._functions import cast
from ._image_param import ImageParam
from ._params import Param
from ._pipeline import Pipeline
from ._program import Program
from ._runnable import AutoschedulerParams
from ._target import Target, TargetLike, target_of
from ._types import TYPES, Type
from ._variables import _
from .errors import CompileError

_Types: TypeAlias = Type | list[Type] | tuple[Type, ...] | None


@dataclass(frozen=True)
class GeneratorParam:
    """A value that is fixed when the pipeline is built, with its default."""

    value: Any


@dataclass(frozen=True)
class _Argument:
    """None leaves the type or the rank to `NAME.type`, `NAME.dim`, the caller or the definition."""

    type: _Types
    dimensions: int | None = 0


class InputBuffer(_Argument):
    pass


class InputScalar(_Argument):
    pass


class OutputBuffer(_Argument):
    pass


class OutputScalar(_Argument):
    pass


@dataclass
class GeneratorContext:
    """Within `with`, generators are built for this target and autoscheduler."""

    _target: TargetLike = None
    _autoscheduler: AutoschedulerParams = field(default_factory=AutoschedulerParams)

    def target(self) -> Target:
        return Target(target_of(self._target))

    def autoscheduler_params(self) -> AutoschedulerParams:
        return self._autoscheduler

    def __enter__(self) -> Self:
        _contexts.set((*_contexts.get(), self))
        return self

    def __exit__(self, *details: object) -> None:
        _contexts.set(_contexts.get()[:-1])


_contexts = contextvars.ContextVar[tuple[GeneratorContext, ...]]("contexts", default=())


def active_generator_context() -> GeneratorContext:
    """Outside any, that of the default target."""
    return (GeneratorContext(), *_contexts.get())[-1]


def _type_from(text: str) -> Type:
    return next((each for each in TYPES if each.array_name == text), None) or Type.named(text)


def _converted(name: str, given: Any, default: Any) -> Any:
    """The command line gives text."""
    if not isinstance(given, str) or isinstance(default, str):
        return given
    if isinstance(default, Type):
        return _type_from(given)
    try:
        if isinstance(default, bool):
            return {"true": True, "false": False}[given.lower()]
        return type(default)(given)
    except (KeyError, ValueError):
        kind = type(default).__name__
        raise CompileError(f"'{name}' takes a value of type {kind}, not {given!r}.") from None


class Generator:
    """The base that `@generator` gives a class. Each instance builds one pipeline."""

    _registered_name: ClassVar[str] = ""

    def __init__(self, *, generator_params: Mapping[str, Any] | None = None) -> None:
        self._context = active_generator_context()
        self._settings = dict(generator_params or {})
        self._requirements: list[tuple[ExprLike, list[ExprLike | str]]] = []
        self._arguments: dict[str, _Argument] = {}
        self._built: Pipeline | None = None
        for base in reversed(type(self).__mro__):
            for name, declared in vars(base).items():
                if isinstance(declared, _Argument):
                    self._arguments[name] = declared
                elif isinstance(declared, GeneratorParam):
                    given = self._settings.pop(name, declared.value)
                    setattr(self, name, _converted(name, given, declared.value))
        self.configure()
        known = [f"{name}.{fact}" for name in self._arguments for fact in ("type", "dim")]
        if unknown := sorted(self._settings.keys() - known):
            raise CompileError(f"'{self._registered_name}' has no GeneratorParam {unknown[0]!r}.")

    def configure(self) -> None:
        """May call `add_input` and `add_output`."""

    def generate(self) -> None:
        raise CompileError(f"'{self._registered_name}' needs a method generate().")

    def add_input(self, name: str, io: InputBuffer | InputScalar) -> None:
        self._arguments[name] = io

    def add_output(self, name: str, io: OutputBuffer | OutputScalar) -> None:
        self._arguments[name] = io

    def add_requirement(self, condition: ExprLike, *items: Any) -> None:
        is_list = len(items) == 1 and isinstance(items[0], list)
        self._requirements.append((condition, list(items[0] if is_list else items)))

    def context(self) -> GeneratorContext:
        return self._context

    def target(self) -> Target:
        return self._context.target()

    def autoscheduler(self) -> AutoschedulerParams:
        return self._context.autoscheduler_params()

    def using_autoscheduler(self) -> bool:
        return bool(self.autoscheduler().name)

    def natural_vector_size(self, type: Type) -> int:
        return self.target().natural_vector_size(type)

    def _names(self, *kinds: type) -> list[str]:
        return [name for name, each in self._arguments.items() if isinstance(each, kinds)]

    def _signature_of(self, name: str) -> tuple[list[Type], int]:
        """No types and a rank of -1 stand for any."""
        declared = self._arguments[name]
        types = self._settings.get(f"{name}.type", declared.type) or []
        if isinstance(types, str):
            types = [_type_from(each) for each in types.split(",")]
        rank = -1 if declared.dimensions is None else declared.dimensions
        rank = _converted(f"{name}.dim", self._settings.get(f"{name}.dim", rank), rank)
        return [types] if isinstance(types, Type) else list(types), rank

    def _new_input(self, name: str) -> ImageParam | Param:
        types, rank = self._signature_of(name)
        if len(types) != 1 or rank < 0:
            raise CompileError(
                f"the input '{name}' needs '{name}.type' and '{name}.dim' to be set."
            )
        is_scalar = isinstance(self._arguments[name], InputScalar)
        return Param(types[0], name) if is_scalar else ImageParam(types[0], rank, name)

    def _given_input(self, name: str, value: Any) -> Any:
        types, rank = self._signature_of(name)
        if isinstance(self._arguments[name], InputScalar):
            if isinstance(value, int | float) and types:
                return cast(types[0], value)
            value = value if isinstance(value, Param) else Expr(value)
        elif not isinstance(value, Func | ImageParam):
            value = ImageParam(Buffer(value)._parameter)
        has_rank = rank <= 0 or value.dimensions() == rank
        if not has_rank or (types and value.type() != types[0]):
            wanted = f"{types[0].name if types else 'any type'} with {rank} dimensions"
            raise CompileError(f"the input '{name}' must be {wanted}, unlike {value!r}.")
        return value

    def _generate(self, inputs: Mapping[str, Any]) -> list[Func]:
        outputs = {}
        for name in self._names(OutputBuffer, OutputScalar):
            outputs[name] = Func(*self._signature_of(name), name)
        vars(self).update(inputs, **outputs)
        with self._context:
            self.generate()
        for name, output in outputs.items():
            # `generate` may have assigned a Func to it.
            if (assigned := getattr(self, name)) is not output:
                output[_] = assigned[_]
            if not output.defined():
                raise CompileError(
                    f"'{self._registered_name}' does not define its output '{name}'."
                )
        return list(outputs.values())

    @classmethod
    def call(
        cls, *args: Any, generator_params: Mapping[str, Any] | None = None, **named: Any
    ) -> Func | tuple[Func, ...]:
        """The outputs as Funcs of these inputs, to be stages of another pipeline."""
        self = cls(generator_params=generator_params)
        names = self._names(InputBuffer, InputScalar)
        if len(args) > len(names) or named.keys() != set(names[len(args) :]):
            raise TypeError(f"'{cls._registered_name}' takes each of {', '.join(names)} once")
        given = dict(zip(names, args, strict=False), **named)
        outputs = self._generate({name: self._given_input(name, given[name]) for name in names})
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def arguments(self) -> list[ImageParam | Param]:
        """The pipeline's inputs, in the order of their declaration."""
        self.pipeline()
        return self._inputs

    def pipeline(self) -> Pipeline:
        if self._built is None:
            inputs = {name: self._new_input(name) for name in self._names(InputBuffer, InputScalar)}
            self._inputs = list(inputs.values())
            pipeline = Pipeline(self._generate(inputs))
            for condition, items in self._requirements:
                pipeline.add_requirement(condition, *items)
            if self.using_autoscheduler():
                pipeline.apply_autoscheduler(self.target(), self.autoscheduler())
            self._built = pipeline
        return self._built

    def compile_to_callable(self) -> Program:
        return self.pipeline().compile_to_callable(self.arguments(), self.target())


# For each name, the class and the values that the name stands for.
registry: dict[str, tuple[type[Generator], Mapping[str, Any]]] = {}


def generator(name: str = "") -> Callable[[type], Any]:
    """Makes a class a Generator, and known by this name or else its own."""

    def register(plain: type) -> type[Generator]:
        bases = (plain,) if issubclass(plain, Generator) else (plain, Generator)
        members = {"_registered_name": name or plain.__name__, "__module__": plain.__module__}
        made = type(plain.__name__, bases, members)
        registry[name or plain.__name__] = made, {}
        return made

    return register


def alias(**settings: Mapping[str, Any]) -> Callable[[type[Generator]], Any]:
    """Above `@generator`: more names, each with its own values of the GeneratorParams."""

    def register(made: type[Generator]) -> type[Generator]:
        registry.update({name: (made, values) for name, values in settings.items()})
        return made

    return register


def create(name: str, generator_params: Mapping[str, Any]) -> Generator:
    if name not in registry:
        raise CompileError(f"there is no generator {name!r}; there are: {', '.join(registry)}.")
    made, values = registry[name]
    return made(generator_params={**values, **generator_params})


def create_callable_from_generator(
    target: TargetLike | GeneratorContext,
    name: str,
    generator_params: Mapping[str, Any] | None = None,
) -> Program:
    with target if isinstance(target, GeneratorContext) else GeneratorContext(target):
        return create(name, generator_params or {}).compile_to_callable()
