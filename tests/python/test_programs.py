import asyncio
import concurrent.futures
import json
import os
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path

import bromide as br
import numpy as np
import pytest

x, y = br.vars("x y")
DATA = np.arange(12, dtype=np.float32).reshape(3, 4)
SCALE = "input a: f32[w, h]\nparam k: f32 = 2\noutput out[w, h]\nout(x, y) = a(x, y) * k"


@pytest.fixture(scope="module")
def scale():
    return br.Pipeline.parse(SCALE).compile()


def test_arguments_are_inputs_then_scalars_in_the_order_of_their_making():
    gain = br.Param(br.Float(32), "gain", 2.0)
    second, first = br.ImageParam(br.Float(32), 2, "z"), br.ImageParam(br.Float(32), 2, "a")
    f = br.Func("f")
    f[x, y] = first[x, y] * gain - second[x, y]
    gain.set(3)
    program = f.compile()
    assert [each.name for each in program.parameters] == ["z", "a", "gain", "f"]
    np.testing.assert_array_equal(program(DATA, DATA), DATA * 2)
    np.testing.assert_array_equal(program(a=DATA, z=DATA, gain=np.float32(5)), DATA * 4)
    assert program(DATA, DATA, shape=(1, 2)).shape == (1, 2)
    reordered = f.compile(arguments=[gain, first, second])
    np.testing.assert_array_equal(reordered(1, DATA * 2, DATA), DATA)


def test_compile_copies_buffers_in_and_a_callable_reads_them_afresh():
    table = np.array([1, 2], np.int32)
    f = br.lambda_func(x, br.Buffer(table)[x])
    embedded, live = f.compile("reference"), f.compile_to_callable([], "reference")
    table[0] = 7
    assert embedded(shape=[2]).tolist() == [1, 2]
    assert live(shape=[2]).tolist() == [7, 2]


def test_several_outputs():
    text = "input a: f32[n]\noutput f[n]\noutput g[]\nf(x) = {a(x), 1}\ng() = a(0) + 1"
    program = br.Pipeline.parse(text).compile("reference")
    assert program.output_shapes(DATA[0]) == [(4,), (4,), ()]
    mine = np.zeros(4, np.int32)
    same, ones, scalar = program(DATA[0], out=(None, mine, None))
    assert (same.tolist(), mine.tolist(), scalar.item()) == ([0, 1, 2, 3], [1] * 4, 1)
    assert ones is mine


def test_a_bundle_runs_like_its_pipeline(tmp_path):
    path = tmp_path / os.fsdecode(b"sc\xe4le.BUNDLE")
    br.Pipeline.parse(SCALE).compile_to_bundle(path, "cpu")
    program = br.load(path).compile()
    np.testing.assert_array_equal(program(DATA.T, k=3), DATA.T * 3)
    assert program.device.backend == "cpu"
    with pytest.raises(br.CompileError, match="Tune its pipeline"):
        program.tune(DATA)
    path.write_bytes(b"no bundle")
    with pytest.raises(br.FileError, match=r"sc\\xe4le"):
        br.load(path)


def test_a_static_library_is_written(tmp_path):
    image = br.ImageParam(br.UInt(8), 1, "image")
    br.lambda_func(x, image[x] + 1).compile_to_static_library(tmp_path / "add-one", [image])
    assert "int add_one(" in (tmp_path / "add-one.h").read_text()
    assert (tmp_path / "add-one.a").read_bytes().startswith(b"!<arch>")


def test_errors_in_text_give_their_place(tmp_path):
    (tmp_path / "bad.pipe").write_text("output f[3]\nf(x) = g(x)")
    with pytest.raises(br.CompileError, match=r"bad\.pipe:2:8"):
        br.load(tmp_path / "bad.pipe")
    with pytest.raises(OSError, match=r"absent\.pipe"):
        br.load(tmp_path / "absent.pipe")


def test_a_photograph_goes_through_files(examples, tmp_path):
    photo = br.load_image(examples / "coffee.png")
    assert (photo.shape, photo.dtype) == ((3, 400, 600), np.uint8)
    br.save_image(br.load_image(examples / "coffee.png", br.Float(32)), tmp_path / "copy.png")
    np.testing.assert_array_equal(br.load_image(tmp_path / "copy.png"), photo)


def relu_model():
    """y = Relu(x) for x of shape [n, 2], in Protocol Buffers' wire format."""

    def field(number, *parts):
        body = b"".join(parts)
        return bytes([number << 3 | 2, len(body)]) + body

    shape = field(2, field(1, field(2, b"n")), field(1, b"\x08\x02"))
    tensor = field(2, field(1, b"\x08\x01", shape))
    node = field(1, field(1, b"x"), field(2, b"y"), field(4, b"Relu"))
    ends = field(11, field(1, b"x"), tensor) + field(12, field(1, b"y"), tensor)
    return b"\x08\x08" + field(7, node, field(2, b"g"), ends) + field(8, b"\x10\x0d")


def test_a_network_runs_alone_and_among_stages(tmp_path):
    (tmp_path / "relu.onnx").write_bytes(relu_model())
    data = np.array([[-1, 2], [3, -4]], np.float32)
    assert br.load(tmp_path / "relu.onnx").compile()(data).tolist() == [[0, 2], [3, 0]]
    image = br.ImageParam(br.Float(32), 2)
    negated = br.lambda_func(x, y, -image[x, y])
    out = br.Network(tmp_path / "relu.onnx")(negated, [2, image.height()])
    assert out.compile()(data).tolist() == [[1, 0], [0, 4]]


def test_calls_release_the_gil():
    text = "param n: i32\noutput f[]\ndomain r(0, n)\nf() = 0.0\nf() = sin(f() + r)"
    slow = br.Pipeline.parse(text).compile()
    slow(1)
    worker = threading.Thread(target=slow, args=[20_000_000])
    worker.start()
    naps = 0
    while worker.is_alive():
        time.sleep(0.001)
        naps += 1
    assert naps > 10


def test_threads_share_a_program(scale):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda k: scale(DATA[: 1 + k % 3], k), range(200)))
    for k, result in enumerate(results):
        np.testing.assert_array_equal(result, DATA[: 1 + k % 3] * k)


def test_asynchronous_calls(scale):
    pending = scale.call_async(DATA, k=3)
    np.testing.assert_array_equal(pending.result(), DATA * 3)
    assert pending.done()

    async def both():
        return await asyncio.gather(scale.call_async(DATA), scale.call_async(DATA, 4))

    np.testing.assert_array_equal(asyncio.run(both()), [DATA * 2, DATA * 4])
    with pytest.raises(br.RunError, match="'a'"):
        scale.call_async(DATA[0])


def test_a_dropped_call_keeps_its_arrays_until_it_is_done(scale):
    data, out = np.ones((2000, 2000), np.float32), np.zeros((2000, 2000), np.float32)
    watch = weakref.ref(data)
    scale.call_async(data, out=out)
    del data
    deadline = time.monotonic() + 20
    while watch() is not None and time.monotonic() < deadline:
        time.sleep(0.001)
    assert watch() is None
    assert (out == 2).all()


def test_frames_come_back_in_order(scale):
    frames = (np.full((3, 4), i, np.float32) for i in range(10))
    assert [frame[0, 0] for frame in scale.map(frames, k=10)] == list(range(0, 100, 10))


def test_python_exits_cleanly_with_calls_under_way():
    script = f"""import bromide as br, numpy as np
program = br.Pipeline.parse({SCALE!r}).compile()
kept = [program.call_async(np.ones((2000, 2000), np.float32)) for _ in range(3)]
for _ in range(3): program.call_async(np.ones((2000, 2000), np.float32))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_missing_compiler_says_what_to_install(tmp_path):
    script = "import bromide as br; x = br.Var(); br.lambda_func(x, x).realize([9])"
    bare = {"PYTHONPATH": os.pathsep.join(sys.path), "PATH": str(tmp_path), "BROMIDE_CACHE": "off"}
    bare |= {"BROMIDE_TARGET": "cpu", "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=bare)
    assert "CompileError" in done.stderr
    assert "nstall" in done.stderr


def test_benchmark_and_trace(scale, tmp_path):
    timing = scale.benchmark(DATA, seconds=0.01)
    assert 0 < timing.microseconds < 1e5
    assert [name for name, _ in timing.kernels] == ["out"]
    with br.trace(tmp_path / "trace.json"):
        scale(DATA)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert "out" in [event["name"] for event in events]


def test_the_stubs_are_those_of_the_extension():
    script = Path(__file__).parents[2] / "scripts" / "python_stubs.py"
    subprocess.run([sys.executable, script, "--check"], check=True)
