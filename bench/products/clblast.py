"""CLBlast's f32 matrix product on the first OpenCL GPU, through its C interface."""

import ctypes
import statistics
import time
from ctypes import byref, c_float, c_int, c_size_t, c_uint, c_ulong, c_void_p

import numpy as np  # type: ignore[import-not-found, unused-ignore]

GPU_DEVICE = 1 << 2
COPY_HOST_POINTER = 1 << 5
ROW_MAJOR, NOT_TRANSPOSED = 101, 111
SAMPLES, SECONDS_FOR_SAMPLE = 7, 0.02


def check(status: int, action: str) -> None:
    if status != 0:
        raise RuntimeError(f"could not {action}: status {status}")


class Clblast:
    def __init__(self) -> None:
        self.opencl = ctypes.CDLL("libOpenCL.so.1")
        self.library = ctypes.CDLL("libclblast.so.1")
        device = self.first_gpu()
        self.context = self.make("clCreateContext", None, 1, byref(device), None, None)
        self.queue = self.make("clCreateCommandQueue", self.context, device, c_ulong(0))

    def first_gpu(self) -> c_void_p:
        platforms, count, device = (c_void_p * 16)(), c_uint(), c_void_p()
        check(self.opencl.clGetPlatformIDs(16, platforms, byref(count)), "list OpenCL platforms")
        for platform in platforms[: count.value]:
            kind = c_ulong(GPU_DEVICE)
            if self.opencl.clGetDeviceIDs(c_void_p(platform), kind, 1, byref(device), None) == 0:
                return device
        raise RuntimeError("there is no OpenCL GPU")

    def make(self, name: str, *arguments: object) -> c_void_p:
        function, status = getattr(self.opencl, name), c_int()
        function.restype = c_void_p
        handle = c_void_p(function(*arguments, byref(status)))
        check(status.value, f"call {name}")
        return handle

    def upload(self, array: np.ndarray) -> c_void_p:
        flags, size = c_ulong(COPY_HOST_POINTER), c_size_t(array.nbytes)
        return self.make("clCreateBuffer", self.context, flags, size, c_void_p(array.ctypes.data))

    def microseconds(self, a: np.ndarray, b: np.ndarray) -> float:
        """The median time of a product, back to back."""
        (m, k), n = a.shape, b.shape[1]
        buffers = [self.upload(x) for x in (a, b, np.zeros((m, n), np.float32))]
        left, right, result = (
            (buffer, c_size_t(0), c_size_t(row))
            for buffer, row in zip(buffers, (k, n, n), strict=True)
        )
        arguments = [ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, *map(c_size_t, (m, n, k))]
        arguments += [c_float(1), *left, *right, c_float(0), *result, byref(self.queue), None]

        def seconds(repeats: int) -> float:
            start = time.perf_counter()
            for _ in range(repeats):
                check(self.library.CLBlastSgemm(*arguments), "multiply")
            check(self.opencl.clFinish(self.queue), "finish")
            return (time.perf_counter() - start) / repeats

        seconds(1)
        repeats = max(int(SECONDS_FOR_SAMPLE / seconds(1)), 2)
        median = statistics.median(seconds(repeats) for _ in range(SAMPLES))
        for buffer in buffers:
            self.opencl.clReleaseMemObject(buffer)
        return median * 1e6
