"""Image and tensor pipelines for CUDA, OpenCL and the CPU, with no schedule to write.

    import bromide as br
    blur = br.load("blur.pipe").compile()  # Or built from br.Func and br.Var.
    out = blur(image)  # Any array with DLPack; a CUDA tensor stays on its device and stream.

Some names, such as `min` and `sum`, are also Python's, so do not import them all.
"""

import importlib as _importlib
import typing as _typing

from . import BoundaryConditions, _core
from ._buffer import Buffer, BufferDimension, pinned
from ._core import (
    Device,
    OutputFileType,
    TuningResult,
    TuningStatus,
    devices,
    load_plugin,
    release_unused_memory,
)
from ._enums import (
    DeviceAPI,
    LoopAlignStrategy,
    MemoryType,
    Partition,
    PrefetchBoundStrategy,
    StmtOutputFormat,
    TailStrategy,
)
from ._expr import Expr, ExprLike, Range, Tuple
from ._func import Func, FuncRef, LoopLevel, Stage, evaluate, funcs, lambda_func
from ._functions import (
    abs,
    absd,
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    bf16,
    bf16_sat,
    cast,
    ceil,
    clamp,
    cos,
    cosh,
    count_leading_zeros,
    count_trailing_zeros,
    div_round_to_zero,
    erf,
    exp,
    f16,
    f16_sat,
    f32,
    f32_sat,
    f64,
    f64_sat,
    fast_cos,
    fast_exp,
    fast_inverse,
    fast_inverse_sqrt,
    fast_log,
    fast_pow,
    fast_sin,
    floor,
    fract,
    halving_add,
    halving_sub,
    hypot,
    i8,
    i8_sat,
    i16,
    i16_sat,
    i32,
    i32_sat,
    i64,
    i64_sat,
    is_finite,
    is_inf,
    is_nan,
    lerp,
    likely,
    likely_if_innermost,
    log,
    logical_not,
    max,
    memoize_tag,
    min,
    mod_round_to_zero,
    mul_shift_right,
    mux,
    popcount,
    pow,
    print,
    print_when,
    random_float,
    random_int,
    random_uint,
    reinterpret,
    require,
    round,
    rounding_halving_add,
    rounding_mul_shift_right,
    rounding_shift_right,
    saturating_add,
    saturating_cast,
    saturating_sub,
    select,
    sin,
    sinh,
    sqrt,
    strict_float,
    tan,
    tanh,
    trunc,
    u8,
    u8_sat,
    u16,
    u16_sat,
    u32,
    u32_sat,
    u64,
    u64_sat,
    undef,
    unsafe_promise_clamped,
    widen_right_add,
    widen_right_mul,
    widen_right_sub,
    widening_add,
    widening_mul,
    widening_shift_left,
    widening_shift_right,
    widening_sub,
)
from ._generator_main import main
from ._generators import (
    Generator,
    GeneratorContext,
    GeneratorParam,
    InputBuffer,
    InputScalar,
    OutputBuffer,
    OutputScalar,
    active_generator_context,
    alias,
    create_callable_from_generator,
    generator,
)
from ._gradients import BackwardPipeline, Derivative, backward_pipeline, propagate_adjoints
from ._image_param import ImageParam
from ._images import load_image, save_image
from ._network import Network
from ._params import Dimension, OutputImageParam, Param
from ._pipeline import Pipeline, load
from ._program import Pending, Program, ProgramParameter, Timing
from ._records import export_records, import_records
from ._reductions import argmax, argmin, maximum, minimum, product, sum
from ._runnable import AutoschedulerParams, AutoSchedulerResults
from ._schedule import Schedule
from ._target import (
    Target,
    TargetArch,
    TargetFeature,
    TargetOS,
    get_host_target,
    get_jit_target_from_environment,
    get_target_from_environment,
    host_supports_target_device,
    set_memory_limit,
)
from ._trace import trace
from ._types import BFloat, Bool, Float, Int, Type, TypeCode, UInt
from ._variables import RDom, RVar, Var, _, _0, _1, _2, _3, _4, _5, _6, _7, _8, _9, vars
from .errors import (
    BromideWarning,
    CompileError,
    Error,
    FileError,
    HalideError,
    InternalError,
    OutOfMemory,
    RunError,
)

__version__ = _core.version
Callable = Program

# fmt: off
__all__ = [
    "AutoSchedulerResults", "AutoschedulerParams", "BFloat", "BackwardPipeline", "Bool",
    "BoundaryConditions", "BromideWarning", "Buffer", "BufferDimension", "Callable", "CompileError",
    "Derivative", "Device", "DeviceAPI", "Dimension", "Error", "Expr", "ExprLike", "FileError",
    "Float", "Func", "FuncRef", "Generator", "GeneratorContext", "GeneratorParam", "HalideError",
    "ImageParam", "InputBuffer", "InputScalar", "Int", "InternalError", "LoopAlignStrategy",
    "LoopLevel", "MemoryType", "Network", "OutOfMemory", "OutputBuffer", "OutputFileType",
    "OutputImageParam", "OutputScalar", "Param", "Partition", "Pending", "Pipeline",
    "PrefetchBoundStrategy", "Program", "ProgramParameter", "RDom", "RVar", "Range", "RunError",
    "Schedule", "Stage", "StmtOutputFormat", "TailStrategy", "Target", "TargetArch",
    "TargetFeature", "TargetOS", "Timing", "TuningResult", "TuningStatus", "Tuple", "Type",
    "TypeCode", "UInt", "Var", "_", "_0", "_1", "_2", "_3", "_4", "_5", "_6", "_7", "_8", "_9",
    "abs", "absd", "acos", "acosh", "active_generator_context", "alias", "argmax", "argmin", "asin",
    "asinh", "atan", "atan2", "atanh", "backward_pipeline", "bf16", "bf16_sat", "cast", "ceil",
    "clamp", "cos", "cosh", "count_leading_zeros", "count_trailing_zeros",
    "create_callable_from_generator", "devices", "div_round_to_zero", "erf", "evaluate", "exp",
    "export_records", "f16", "f16_sat", "f32", "f32_sat", "f64", "f64_sat", "fast_cos", "fast_exp",
    "fast_inverse", "fast_inverse_sqrt", "fast_log", "fast_pow", "fast_sin", "floor", "fract",
    "funcs", "generator", "get_host_target", "get_jit_target_from_environment",
    "get_target_from_environment", "halving_add", "halving_sub", "host_supports_target_device",
    "hypot", "i16", "i16_sat", "i32", "i32_sat", "i64", "i64_sat", "i8", "i8_sat", "import_records",
    "is_finite", "is_inf", "is_nan", "lambda_func", "lerp", "likely", "likely_if_innermost", "load",
    "load_image", "load_plugin", "log", "logical_not", "main", "max", "maximum", "memoize_tag",
    "min", "minimum", "mod_round_to_zero", "mul_shift_right", "mux", "pinned", "popcount", "pow",
    "print", "print_when", "product", "propagate_adjoints", "random_float", "random_int",
    "random_uint", "reinterpret", "release_unused_memory", "require", "round",
    "rounding_halving_add", "rounding_mul_shift_right", "rounding_shift_right", "saturating_add",
    "saturating_cast", "saturating_sub", "save_image", "select", "set_memory_limit", "sin", "sinh",
    "sqrt", "strict_float", "sum", "tan", "tanh", "trace", "trunc", "u16", "u16_sat", "u32",
    "u32_sat", "u64", "u64_sat", "u8", "u8_sat", "undef", "unsafe_promise_clamped", "vars",
    "widen_right_add", "widen_right_mul", "widen_right_sub", "widening_add", "widening_mul",
    "widening_shift_left", "widening_shift_right", "widening_sub",
]
# fmt: on

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Any:
        if name in ("cluster", "torch"):
            return _importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module 'bromide' has no attribute {name!r}")
