"""Runs the libraries that halide_builds.py made.

Arguments: WORKLOAD DATA_FOLDER LIBRARY_FOLDER gpu|cpu VARIANT...
A variant is PEER.SETTING, and on the GPU PEER.SETTING.REGISTERS.
"""

import ctypes
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np  # type: ignore[import-not-found, unused-ignore]

from .arrays import fault_in, load_inputs
from .catalog import WORKLOADS
from .worker import Runner, serve

HOST_DIRTY = 1
TYPE_CODES = {"i": 0, "u": 1, "f": 2}


class Buffer(ctypes.Structure):
    """A halide_buffer_t that holds an aligned copy of an array."""

    _fields_ = [
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.c_void_p),
        ("padding", ctypes.c_void_p),
    ]

    def __init__(self, values: Any) -> None:
        room = np.empty(values.nbytes + 128, np.uint8)
        start = -room.ctypes.data % 128
        self.array = room[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
        self.array[...] = values
        axes = zip(self.array.shape[::-1], self.array.strides[::-1], strict=True)
        self.shape = np.array([(0, n, step // values.itemsize, 0) for n, step in axes], np.int32)
        super().__init__(host=self.array.ctypes.data, flags=HOST_DIRTY, dim=self.shape.ctypes.data)
        self.code, self.bits, self.lanes = TYPE_CODES[values.dtype.kind], 8 * values.itemsize, 1
        self.dimensions = values.ndim


def main() -> None:
    name, data, folder, device, *variants = sys.argv[1:]
    workload = WORKLOADS[name]
    if device == "gpu":
        ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)  # libcuda.so comes only with the toolkit
    runtime = ctypes.CDLL(f"{folder}/runtime-{device}.so", ctypes.RTLD_GLOBAL)
    errors: list[bytes] = []
    handler_type = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)
    handler = handler_type(lambda _, message: errors.append(message))
    runtime.halide_set_error_handler(handler)
    runtime.halide_reuse_device_allocations(None, True)

    inputs = [Buffer(array) for array in load_inputs(name, Path(data))]
    scalars = [
        ctypes.c_int(v) if isinstance(v, int) else ctypes.c_float(v) for v in workload.scalars
    ]
    output = Buffer(np.zeros(workload.output.extents[::-1], workload.output.dtype))
    addresses = [ctypes.addressof(argument) for argument in (*inputs, *scalars, output)]
    arguments = (ctypes.c_void_p * len(addresses))(*addresses)

    def prepare(variant: str) -> Runner:
        peer, setting, *registers = variant.split(".")
        if registers:
            os.environ["HL_CUDA_JIT_MAX_REGISTERS"] = registers[0]
        # A library reads that limit once, so each variant loads a copy of its own.
        library = shutil.copy(f"{folder}/{name}.{peer}.{setting}.so", f"{data}/{variant}.so")
        function = ctypes.CDLL(library).run_argv
        output.array[...] = 0
        output.flags = HOST_DIRTY
        if function(arguments) or runtime.halide_copy_to_host(None, ctypes.byref(output)):
            raise RuntimeError(b" ".join(errors).decode(errors="replace"))
        if fault := fault_in(output.array, name, Path(data)):
            raise RuntimeError(fault)

        def wait() -> None:
            if output.device:
                runtime.halide_device_sync(None, ctypes.byref(output))

        return Runner(lambda: function(arguments), wait)

    serve(variants, prepare)


if __name__ == "__main__":
    main()
