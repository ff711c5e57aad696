"""With BROMIDE_PYTHON_PEER=halide, `-k shared` runs on Halide's own package."""

import importlib
import os

import numpy as np
import pytest

hl = importlib.import_module(os.environ.get("BROMIDE_PYTHON_PEER", "bromide"))
DATA = np.arange(12, dtype=np.uint8).reshape(3, 4)


@hl.alias(triple={"factor": 3})
@hl.generator(name="scale")
class Scale:
    factor = hl.GeneratorParam(2)
    with_total = hl.GeneratorParam(False)

    offset = hl.InputScalar(hl.Int(32))
    image = hl.InputBuffer(None, 2)
    output = hl.OutputBuffer(hl.Int(32), 2)

    def configure(g):
        if g.with_total:
            g.add_output("total", hl.OutputScalar(hl.Int(32)))

    def generate(g):
        x, y = hl.vars("x y")
        g.output[x, y] = hl.i32(g.image[x, y]) * g.factor + g.offset
        if g.with_total:
            r = hl.RDom(g.image)
            g.total[()] = hl.sum(hl.i32(g.image[r.x, r.y]))
        if not g.using_autoscheduler():
            g.output.compute_root().vectorize(x, 2)


@hl.generator()
class Twice:
    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.Int(32), 2)

    def generate(g):
        g.add_requirement(g.image.width() > 2, ["too narrow:", g.image.width()])
        once = Scale.call(1, g.image, generator_params={"image.type": hl.UInt(8)})
        g.output = Scale.call(
            image=once, offset=0, generator_params={"factor": 10, "image.type": hl.Int(32)}
        )


def test_shared_a_generator_becomes_a_callable():
    out, total = np.zeros((3, 4), np.int32), hl.Buffer.make_scalar(hl.Int(32))
    settings = {"image.type": "uint8", "with_total": "true", "factor": 3}
    with hl.GeneratorContext(hl.Target("host")):
        Scale(generator_params=settings).compile_to_callable()(5, DATA, out, total)
    np.testing.assert_array_equal(out, DATA * 3 + 5)
    assert total[()] == DATA.sum()


def test_generators_compose_through_funcs():
    out = np.zeros((3, 4), np.int32)
    with hl.GeneratorContext(hl.Target("host")):
        twice = Twice().compile_to_callable()
    twice(DATA, out)
    np.testing.assert_array_equal(out, (DATA * 2 + 1) * 10)
    with pytest.raises(hl.HalideError, match="too narrow: 2"):
        twice(DATA[:, :2], out[:, :2])


def test_an_alias_has_its_own_values():
    triple = hl.create_callable_from_generator("reference", "triple", {"image.type": hl.UInt(8)})
    np.testing.assert_array_equal(triple(0, DATA), DATA * 3)


def test_the_command_line_writes_what_is_asked_for(tmp_path):
    words = "-g scale -f by_seven -e bundle,c_header,pipe target=host image.type=u8 factor=7"
    hl.main([*words.split(), "autoscheduler=Bromide", "-o", str(tmp_path)])
    assert "int by_seven(" in (tmp_path / "by_seven.h").read_text()
    assert "vectorize" not in (tmp_path / "by_seven.pipe").read_text()
    result = hl.load(tmp_path / "by_seven.bundle")(image=DATA, offset=1)
    np.testing.assert_array_equal(result, DATA * 7 + 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-g scale", "needs 'image.type'"),
        ("-g scale factor=many", "'factor' takes a value of type int"),
        ("-g scale factr=1", "no GeneratorParam 'factr'"),
        ("-g scales", "there are: scale, triple, Twice"),
    ],
)
def test_mistakes_are_named(words, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        hl.main([*words.split(), "target=host", "-o", str(tmp_path)])
    assert not list(tmp_path.iterdir())
