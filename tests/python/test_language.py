import bromide as br
import numpy as np
import pytest

x, y, c = br.vars("x y c")


def values(value, *sizes):
    f = br.Func()
    f[[x, y, c][: len(sizes)]] = value
    return np.asarray(f.realize(sizes, "reference"))


@pytest.mark.parametrize(
    ("make", "type", "expected"),
    [
        (lambda: br.u8(200) + 100, "u8", 44),
        (lambda: 100 - br.u8(200), "u8", 156),
        (lambda: br.Expr(-7) / 2, "i32", -4),
        (lambda: br.Expr(-7) // 2, "i32", -4),
        (lambda: br.Expr(-7) % 2, "i32", 1),
        (lambda: br.Expr(7.0) / 2, "f32", 3.5),
        (lambda: br.Expr(-7.0) // 2, "f32", -4),
        (lambda: 2 ** br.Expr(3.0), "f32", 8),
        (lambda: br.u8(20) ** 2, "u8", 144),
        (lambda: br.u8(255) << 1, "u8", 254),
        (lambda: ~br.u8(1), "u8", 254),
        (lambda: ~(br.Expr(1) > 2), "bool", True),
        (lambda: (br.Expr(1) < 2) & (br.Expr(1) > 2), "bool", False),
        (lambda: False | (br.Expr(1) != 2), "bool", True),
        (lambda: abs(br.i8(-128)), "u8", 128),
        (lambda: br.Expr(2**40) + 1, "i64", 2**40 + 1),
        (lambda: br.u32(3) * 2654435761, "u32", 3 * 2654435761 % 2**32),
        (lambda: br.u64(2**64 - 1), "u64", 2**64 - 1),
        (lambda: br.f64(0.1), "f64", 0.1),
        (lambda: br.f64(1) * 0.1, "f64", 0.1),
        (lambda: br.Expr(0.1), "f32", float(np.float32(0.1))),
        (lambda: np.float32(2) * br.Expr(3), "f32", 6),
        (lambda: np.int64(2) * br.u8(3), "u8", 6),
        (lambda: br.min(9, 7, br.u8(8)), "u8", 7),
        (lambda: br.max(1, 2), "i32", 2),
        (lambda: br.clamp(br.u8(9), 0, 5), "u8", 5),
        (lambda: br.u8_sat(300), "u8", 255),
        (lambda: br.reinterpret(br.UInt(32), 1.0), "u32", 0x3F800000),
        (lambda: br.select(False, 1, True, 2, 3), "i32", 2),
        (lambda: br.select(True, (1, 2.5), (3, 4.5))[1], "f32", 2.5),
        (lambda: br.select((True, False), (1, 2), (3, 4))[1], "i32", 4),
        (lambda: br.mux(-1, [4, 5]), "i32", 5),
        (lambda: br.mux(1, [(1, 2), (3, 4)])[0], "i32", 3),
        (lambda: br.lerp(br.u8(0), br.u8(255), 0.5), "u8", 127),
        (lambda: br.widening_mul(br.u8(200), br.u8(200)), "u16", 40000),
        (lambda: br.Int(16).min(), "i16", -32768),
    ],
)
def test_arithmetic(make, type, expected):
    assert make().type().name == type
    assert br.evaluate(make()) == expected


def test_float_functions_are_numpys():
    at = (np.arange(7, dtype=np.float32) + 1) / 8
    same = "floor ceil round trunc sqrt exp log sin cos tan sinh cosh tanh"
    names = {name: name for name in same.split()}
    names |= {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "tanh")}
    for ours, theirs in names.items():
        result = values(getattr(br, ours)((x + 1) / 8.0), 7)
        np.testing.assert_allclose(result, getattr(np, theirs)(at), rtol=1e-5, err_msg=ours)


def test_every_function_of_the_tables_exists_in_the_extension():
    for name in br.__all__:
        function = getattr(br, name)
        operands = getattr(function, "__closure__", None)
        if operands and function.__module__ == "bromide._functions":
            operand = br.Expr(1.0) if name.startswith(("is_", "fast_", "erf")) else br.u8(1)
            assert function(*[operand] * operands[1].cell_contents).defined(), name


def test_dimensions_are_axes_in_reverse():
    assert values(x + 10 * y, 3, 2).tolist() == [[0, 1, 2], [10, 11, 12]]


def test_updates_and_domains():
    data = br.Buffer(np.array([[1, 3, 3], [0, 3, 1]], np.uint8))
    count, running = br.funcs("count running")
    r = br.RDom(data)
    count[x] = 0
    count[br.clamp(br.i32(data[r.x, r.y]), 0, 3)] += 1
    i = br.RDom([(1, 3)], "i")
    running[x] = count[x]
    running[i] += running[i - 1]
    assert np.asarray(running.realize([4])).tolist() == [1, 3, 3, 6]
    assert running.num_update_definitions() == 1


def test_an_undefined_func_starts_from_the_identity():
    total, factorial = br.funcs("total factorial")
    r = br.RDom([(1, 5)])
    r.where(r != 2)
    total[()] += r
    factorial[()] *= r
    assert [each[()] for each in br.Pipeline([total, factorial]).realize()] == [13, 60]


def test_adding_to_a_call_held_in_a_variable_leaves_the_func_alone():
    f = br.lambda_func(x, x)
    total = f[x]
    total += f[x + 1]
    total *= 2
    assert values(total, 3).tolist() == [2, 6, 10]
    assert not f.has_update_definition()


def test_tuples():
    f, g = br.funcs("f g")
    f[x] = (x, x * 0.5)
    f[x][0] += 10
    f[x] += (1, 1.0)
    whole, half = f[x]
    g[x] = br.select(x > 0, f[x], (-whole, -half))
    first, second = g.realize([2])
    assert (np.asarray(first).tolist(), np.asarray(second).tolist()) == ([-11, 12], [-1, 1.5])
    with pytest.raises(br.CompileError, match="'f' is a tuple"):
        f[x] + 1


def test_inline_reductions():
    r, s = br.RDom([(0, 3)]), br.RDom([(0, 2)])
    assert values(br.sum(r, br.product(s, x + r + s)), 2).tolist() == [8, 20]
    assert values(br.maximum(r * x, "largest"), 3).tolist() == [0, 2, 4]
    place, least = br.argmin(abs(r - x))
    assert values(place * 10 + br.i32(least), 4).tolist() == [0, 10, 20, 21]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("repeat_edge", "edge"),
        ("repeat_image", "wrap"),
        ("mirror_image", "symmetric"),
        ("mirror_interior", "reflect"),
    ],
)
def test_boundaries(name, mode):
    data = np.array([1, 2, 3], np.int32)
    extend = getattr(br.BoundaryConditions, name)
    for edge in extend(br.Buffer(data)), extend(br.lambda_func(x, x + 1), [(0, 3)]):
        assert values(edge[x - 2], 7).tolist() == np.pad(data, 2, mode).tolist()


def test_implicit_variables():
    image = br.ImageParam(br.Int(32), 2)
    image.set(np.eye(2, dtype=np.int32))
    f = br.Func()
    f[br._] = br.BoundaryConditions.constant_exterior(image, 7)[br._] * 2
    assert np.asarray(f.realize([3, 1])).tolist() == [[2, 0, 14]]


def test_parameters_change_between_calls():
    gain = br.Param(br.Float(64), "gain", 0.1)
    gain.set_range(0, 2)
    f = br.lambda_func(x, x * gain)
    assert f.realize([2])[1] == gain.get() == 0.1
    gain.set(2)
    assert f.realize([2])[1] == 2
    gain.set(3)
    with pytest.raises(br.RunError, match="gain"):
        f.realize([2])


def test_input_bounds_are_inferred():
    image = br.ImageParam(br.UInt(8), 1, "image")
    f = br.lambda_func(x, image[x - 1] + image[x + 2])
    f.infer_input_bounds([10])
    assert (image.get().left(), image.get().width()) == (-1, 13)
    assert [each.name() for each in f.infer_arguments()] == ["image"]


def test_gradients_are_funcs():
    data, gain = br.Buffer(np.array([1, 2, 3], np.float32)), br.Param(br.Float(32), 2.0)
    loss = br.Func()
    r = br.RDom(data)
    loss[()] += gain * data[r] * data[r]
    d = br.propagate_adjoints(loss)
    assert np.asarray(d[data].realize([3])).tolist() == [4, 8, 12]
    assert d[gain].realize()[()] == 14


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: 1 if x > 0 else 0, TypeError, "Use select"),
        (lambda: max(x, 1), TypeError, "Bromide's min and max"),
        (lambda: x + br.Func(), TypeError, "Give it coordinates"),
        (lambda: x + "1", TypeError, "str is no expression"),
        (lambda: x + 2**64, OverflowError, "fits no integer type"),
        (lambda: br.u8(x) + 300, br.CompileError, "300"),
        (lambda: br.Expr() + 1, br.CompileError, "undefined"),
        (lambda: br.Int(7), br.CompileError, "8, 16, 32, 64"),
        (lambda: br.cast(np.float32, x), TypeError, r"Float\(32\)"),
        (lambda: br.RDom([0, 3]), TypeError, "pairs"),
        (lambda: br.RDom([(0, 3)]).y, br.CompileError, "dimension"),
        (lambda: br.Func("f")[x] + 1, br.CompileError, "'f'"),
        (lambda: br.Func("f").realize([1]), br.CompileError, "'f'"),
        (lambda: br.lambda_func(x, y), br.CompileError, "'y'"),
        (lambda: br.lambda_func(x, x).realize(3), TypeError, "as a list"),
        (lambda: br.lambda_func(x, x).realize([-3]), br.RunError, "-3"),
        (lambda: br.lambda_func(x, x).update(4), br.CompileError, "update"),
        (lambda: br.select(x > 0, (1, 2), (1, 2, 3)), br.CompileError, "equal sizes"),
        (lambda: br.ImageParam(br.UInt(8), 99), br.CompileError, "dimensions"),
        (lambda: br.ImageParam(br.UInt(8), 1).dim(3), br.CompileError, "dimension"),
        (lambda: br.Buffer()[x], br.Error, "undefined"),
        (lambda: br.Target("cuba"), br.CompileError, "cuba"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


def test_targets():
    target = br.Target(br.TargetOS.Android, br.TargetArch.ARM, 32, [br.TargetFeature.OpenCL])
    assert target == br.Target("arm-32-android-opencl")
    assert (target.os, target.arch, target.bits) == (br.TargetOS.Android, br.TargetArch.ARM, 32)
    assert not target.without_feature(br.TargetFeature.OpenCL).has_gpu_feature()
    for feature in br.TargetFeature:
        assert target.with_feature(feature).has_feature(feature)
