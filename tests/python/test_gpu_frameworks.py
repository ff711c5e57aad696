"""PyTorch, CuPy and JAX on a real GPU."""

import bromide as br
import numpy as np
import pytest

SOURCE = """input a: f32[w, h]
param k: f32 = 1
output out[w, h]
domain r(0, w)
total(y) = sum(a(r, y))
out(x, y) = a(x, y) * k + total(y)"""
DATA = (np.arange(64 * 96, dtype=np.float32) % 17).reshape(64, 96)


def expected(data, k=1):
    return data * k + data.sum(1)[:, None]


@pytest.fixture
def program(gpu):
    return br.Pipeline.parse(SOURCE).compile("cuda")


def test_tensors_of_any_strides_are_not_copied(program):
    torch = pytest.importorskip("torch")
    data = torch.from_numpy(DATA).cuda()
    for view in data, data.T, data[1::2, 3::5], data[0].expand(7, 96):
        program(view)
        with torch.profiler.profile() as profile:
            result = program(view)
            torch.cuda.synchronize()
        assert not [event.name for event in profile.events() if "emcpy" in event.name]
        assert torch.equal(result, expected(view))


def test_a_call_follows_the_work_in_torchs_stream(program):
    torch = pytest.importorskip("torch")
    data = torch.from_numpy(DATA).cuda()
    program(data)
    torch.cuda.synchronize()
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(200_000_000)
        result = program(data + 1) * 2
        assert not stream.query()
        assert torch.equal(result, expected(data + 1) * 2)


def test_even_a_first_call_is_captured_in_a_graph(program):
    torch = pytest.importorskip("torch")
    data = torch.from_numpy(DATA).cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = program(data + 1, 3)
    for _ in range(2):
        data += 1
        graph.replay()
        assert torch.equal(result, expected(data + 1, 3))


def test_cupy_arrays_stay_in_their_stream(program):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        result = program((cupy.asarray(DATA) + 1)[::-1, ::2])
        assert isinstance(result, cupy.ndarray)
        np.testing.assert_array_equal(result.get(), expected((DATA + 1)[::-1, ::2]))


def test_jax_arrays_stay_on_their_device(program):
    jax = pytest.importorskip("jax")
    data = jax.numpy.asarray(DATA) + 1
    result = program(data)
    assert result.devices() == data.devices()
    np.testing.assert_array_equal(result * 2, expected(DATA + 1) * 2)
