"""Calls on CUDA arrays of a made-up library, so that they also run on the stand-in driver."""

import ctypes
import os

import bromide as br
import numpy as np
import pytest
from bromide import _libraries

SOURCE = """input a: i32[w, h]
param k: i32
output out[w, h]
first(x, y) = a(x, y) * 2
out(x, y) = first(x, y) + k
first.compute_root().gpu_tile(x, y, xi, yi, 8, 4)
out.gpu_tile(x, y, xi, yi, 8, 4)"""
DATA = np.arange(60, dtype=np.int32).reshape(5, 12)
Handle = ctypes.c_void_p


def driver(name, *arguments, version=11040):
    library = ctypes.CDLL(os.environ.get("BROMIDE_CUDA_DRIVER", "libcuda.so.1"))
    address = Handle()
    library.cuGetProcAddress_v2(name.encode(), ctypes.byref(address), version, Handle(), None)
    assert ctypes.CFUNCTYPE(ctypes.c_int)(address.value)(*arguments) == 0, name


def made_by(name, *arguments):
    handle = Handle()
    driver(name, ctypes.byref(handle), *arguments)
    return handle


class Foreign:
    """An array of a library that Bromide knows nothing of."""

    def __init__(self, data):
        self.capsule_source = br.Buffer(data).copy()._array.share(True)

    def __dlpack__(self, **options):
        return self.capsule_source.__dlpack__()

    def get(self):
        return np.asarray(br.Buffer(self.capsule_source))


class Streamed(Foreign):
    """One of a library with a current stream and an allocator, as PyTorch and CuPy are."""

    stream = None


@pytest.fixture(scope="module")
def program():
    if not br.host_supports_target_device("cuda"):
        pytest.skip("no CUDA driver")
    return br.Pipeline.parse(SOURCE).compile("cuda")


@pytest.fixture
def stream(program, monkeypatch):
    hooks = _libraries.Library(
        stream=lambda device: Streamed.stream.value,
        empty=lambda like, shape, type: Streamed(np.zeros(shape, np.int32)),
    )
    usual = _libraries.library_of
    monkeypatch.setattr(
        _libraries, "library_of", lambda array: hooks if type(array) is Streamed else usual(array)
    )
    driver("cuCtxPushCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
    Streamed.stream = made_by("cuStreamCreate", 1)
    yield Streamed.stream
    driver("cuStreamSynchronize", Streamed.stream)
    made_by("cuCtxPopCurrent")


def test_an_unknown_library_gets_a_complete_result_on_the_device(program):
    result = program(Foreign(DATA), 1)
    assert result.__dlpack_device__()[0] == 2
    np.testing.assert_array_equal(program(result, 0), (DATA * 2 + 1) * 2)


def test_a_call_is_only_kernels_in_the_current_stream(program, stream):
    if "STANDIN_DRIVER" not in os.environ or "BROMIDE_CUDA_DRIVER" not in os.environ:
        pytest.skip("only the stand-in driver counts its calls")
    count = ctypes.CDLL(os.environ["STANDIN_DRIVER"]).standin_call_count
    names = b"cuMemcpyDtoDAsync cuMemcpyHtoDAsync cuMemcpyDtoHAsync cuMemcpy2DAsync cuMemAlloc"
    names += b" cuStreamSynchronize cuEventSynchronize"
    source, out = Streamed(DATA), Streamed(DATA)
    program(source, 0, out)
    before = [count(name) for name in names.split()]
    program(source, 5, out)
    assert [count(name) for name in names.split()] == before
    driver("cuStreamSynchronize", stream)
    np.testing.assert_array_equal(out.get(), DATA * 2 + 5)


def test_outputs_are_the_librarys_own(program, stream):
    for result in program(Streamed(DATA), 1), program.call_async(Streamed(DATA), 1).result():
        driver("cuStreamSynchronize", stream)
        np.testing.assert_array_equal(result.get(), DATA * 2 + 1)


def test_a_call_is_captured_in_a_named_stream(program, stream):
    source, out = Streamed(DATA), Streamed(DATA)
    other, graph = made_by("cuStreamCreate", 1), Handle()
    driver("cuStreamBeginCapture", other, 0)
    program(source, 7, out, stream=other.value)
    with pytest.raises(br.RunError, match="cannot be captured.*'a'"):
        program(DATA, 7, out, stream=other.value)
    driver("cuStreamEndCapture", other, ctypes.byref(graph))
    np.testing.assert_array_equal(out.get(), DATA)
    driver("cuGraphLaunch", made_by("cuGraphInstantiateWithFlags", graph, Handle()), other)
    driver("cuStreamSynchronize", other)
    np.testing.assert_array_equal(out.get(), DATA * 2 + 7)


def test_host_arrays_are_copied_and_buffers_stay_on_the_device(program):
    frame = br.pinned(DATA.shape, br.Int(32), "cuda")
    frame[...] = DATA
    np.testing.assert_array_equal(program(frame, 1), DATA * 2 + 1)
    result = program(br.Buffer(DATA).copy(), 1)
    assert result.device_dirty()
    np.testing.assert_array_equal(result, DATA * 2 + 1)


def test_a_cpu_program_refuses_cuda_arrays(program):
    with pytest.raises(br.RunError, match="Compile it for cuda"):
        br.Pipeline.parse(SOURCE).compile("cpu")(Foreign(DATA), 1)


def test_an_idle_gpu_is_a_python_warning(program):
    x = br.Var()
    with pytest.warns(br.BromideWarning, match="fill"):
        br.lambda_func(x, x).compute_root().compile("cuda")(shape=[4])
