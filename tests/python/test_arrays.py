import array
import gc
import pickle
import weakref

import bromide as br
import numpy as np
import pytest

SOURCE = "input a: i32[w, h]\nparam k: i32 = 1\noutput out[w, h]\nout(x, y) = a(x, y) + k"
DATA = np.arange(48, dtype=np.int32).reshape(6, 8)


@pytest.fixture(scope="module")
def add():
    return br.Pipeline.parse(SOURCE).compile()


@pytest.mark.parametrize(
    "view",
    [DATA, DATA.T, DATA[::-1, ::-2], DATA[1:, 3:], DATA[:0], np.broadcast_to(DATA[0], (3, 8))],
    ids=["dense", "transposed", "reversed", "cropped", "empty", "broadcast"],
)
def test_any_strides(add, view):
    result = add(view)
    np.testing.assert_array_equal(result, view + 1)
    assert type(result) is np.ndarray
    assert result.flags.c_contiguous
    assert result.flags.owndata


@pytest.mark.parametrize("name", ["bool", "u8", "i16", "u64", "f16", "f32", "f64"])
def test_every_type(name):
    reverse = f"input a: {name}[n]\noutput out[n]\nout(x) = a(n - 1 - x)"
    data = np.array([0, 1, 1]).astype(br.Type.named(name).dtype)
    result = br.Pipeline.parse(reverse).compile("reference")(data)
    assert (result.dtype, result.tolist()) == (data.dtype, [1, 1, 0])


def test_outputs_are_filled_where_they_are(add):
    canvas = np.zeros((6, 16), np.int32)
    window = canvas[:, ::2]
    assert add(DATA, 2, out=window) is window
    add(DATA, 3, canvas[:, 1::2])
    np.testing.assert_array_equal(canvas[:, ::2] + 1, canvas[:, 1::2])
    np.testing.assert_array_equal(window, DATA + 2)


def test_in_place(add):
    data = DATA.copy()
    add(data, out=data)
    np.testing.assert_array_equal(data, DATA + 1)


def test_the_buffer_protocol():
    double = br.Pipeline.parse("input a: i32[n]\noutput f[n]\nf(x) = 2 * a(x)").compile("reference")
    assert double(array.array("i", [1, 2])).tolist() == [2, 4]


def test_promised_mins_and_strides():
    text = """input a: i32[3 from -1]
              output out[2 from 5 stride 3, 3 stride 1]
              out(x, c) = x * 10 + a(c - 1)"""
    result = br.Pipeline.parse(text).compile()(np.array([1, 2, 3], np.int32))
    assert result.tolist() == [[51, 61], [52, 62], [53, 63]]
    assert result.flags.f_contiguous


@pytest.mark.parametrize(
    ("arguments", "named", "error", "words"),
    [
        ((), {}, TypeError, "needs the argument 'a'"),
        ((DATA, 1, DATA, 2), {}, TypeError, "at most 3"),
        ((DATA,), {"a": DATA}, TypeError, "'a' is given twice"),
        ((DATA,), {"kk": 1}, TypeError, "no argument 'kk'; it has a, k, out"),
        (([[1]],), {}, TypeError, "'a' must be an array.*list"),
        ((DATA.astype(">i4"),), {}, TypeError, "byte order"),
        ((DATA.astype(object),), {}, TypeError, "'a' is an array of object"),
        ((DATA.astype(complex),), {}, br.RunError, "'a': Bromide has no type"),
        ((DATA.astype(np.int64),), {}, br.RunError, "'a'.*i32.*i64"),
        ((DATA[0],), {}, br.RunError, "'a'.*2 dimensions"),
        ((DATA, "1"), {}, TypeError, "'k' is a number of type i32, but is given str"),
        ((DATA, 2**40), {}, br.RunError, "'k'"),
        ((DATA, 0.5), {}, br.RunError, "'k'"),
        ((DATA,), {"out": np.broadcast_to(DATA, (6, 8))}, br.RunError, "'out' is read-only"),
        ((DATA,), {"out": np.zeros((2, 2), np.int32)}, br.RunError, "'out'"),
        ((DATA,), {"out": (DATA, DATA)}, TypeError, "fills 1 arrays, but out has 2"),
        ((DATA,), {"stream": 0}, TypeError, "no argument is a CUDA array"),
        ((DATA,), {"shape": 3}, TypeError, "sequence of integers"),
    ],
)
def test_bad_calls_are_named(add, arguments, named, error, words):
    with pytest.raises(error, match=words):
        add(*arguments, **named)


def test_an_image_with_its_channels_last_gets_the_cure(examples):
    program = br.load(examples / "unsharp.pipe").compile("reference")
    with pytest.raises(br.RunError) as caught:
        program(np.zeros((40, 30, 3), np.float32))
    assert "transpose(2, 0, 1)" in str(caught.value)


def test_a_call_keeps_no_array(add):
    data = DATA.copy()
    watch = weakref.ref(data)
    add(data)
    del data
    assert watch() is None


def test_a_buffer_shares_its_array_and_keeps_it():
    data = DATA.copy()
    watch = weakref.ref(data)
    buffer = br.Buffer(data, "named").translated([10, 20]).cropped(0, 12, 3)
    buffer[12, 21] = -5
    assert data[1, 2] == -5
    assert np.shares_memory(np.from_dlpack(buffer), data)
    del data
    assert (buffer[13, 20], buffer.name(), buffer.left(), buffer.width()) == (3, "named", 12, 3)
    with pytest.raises(IndexError, match="no point of"):
        buffer[0, 0]
    del buffer
    gc.collect()
    assert watch() is None


def test_buffer_views():
    buffer = br.Buffer(DATA)
    assert buffer.transposed(0, 1)[1, 2] == br.Buffer(DATA, reverse_axes=False)[1, 2] == DATA[1, 2]
    assert buffer.sliced(1, 2).embedded(0)[0, 3] == DATA[2, 3]
    interleaved = br.Buffer.make_interleaved(br.UInt(8), 4, 5, 3)
    assert np.asarray(br.Buffer.make_with_shape_of(interleaved)).strides == (1, 12, 3)


def test_a_read_only_array_stays_so():
    buffer = br.Buffer(np.broadcast_to(DATA, (6, 8))).cropped(0, 0, 2)
    assert not np.asarray(buffer).flags.writeable
    with pytest.raises(br.RunError, match="read-only"):
        buffer.copy_from(DATA)


def test_buffers_in_give_buffers_out(add):
    result = add(add(br.Buffer(DATA)))
    assert isinstance(result, br.Buffer)
    np.testing.assert_array_equal(result, DATA + 2)


def test_jax_arrays_come_back_as_jax_arrays(add):
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        result = add(jax.numpy.asarray(DATA))
        assert isinstance(result, jax.Array)
        np.testing.assert_array_equal(result, DATA + 1)
        with pytest.raises(br.RunError, match="read-only"):
            add(DATA, out=result)
        with pytest.raises(TypeError, match="pure_callback"):
            jax.jit(add)(result)


def test_pipelines_pickle_and_programs_say_why_not(add):
    copy = pickle.loads(pickle.dumps(br.Pipeline.parse(SOURCE)))
    np.testing.assert_array_equal(copy.compile()(DATA), DATA + 1)
    with pytest.raises(TypeError, match="Send its Pipeline"):
        pickle.dumps(add)
