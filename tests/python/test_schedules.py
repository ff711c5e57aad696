import inspect
import random

import bromide as br
import numpy as np
import pytest

x, y, xo, yo, xi, yi, u = br.vars("x y xo yo xi yi u")
H200 = "host-cuda-cuda_capability_90"


def stencil():
    image = br.ImageParam(br.Int(32), 2, "image")
    across, out = br.funcs("across out")
    edge = br.BoundaryConditions.repeat_edge(image)
    across[x, y] = edge[x - 1, y] + edge[x + 1, y]
    r = br.RDom([(-1, 3)], "r")
    out[x, y] += across[x, y + r]
    image.set_estimates([(0, 640), (0, 480)])
    out.set_estimates([(0, 640), (0, 480)])
    return across, out, r


DATA = np.arange(19 * 21, dtype=np.int32).reshape(19, 21) ** 2
PADDED = np.pad(DATA, 1, "edge")
EXPECTED = sum(PADDED[i : i + 19, j : j + 21] for i in range(3) for j in (0, 2))


def test_written_directives_are_followed():
    across, out, r = stencil()
    level = br.LoopLevel()
    guard = br.TailStrategy.GuardWithIf
    out.tile([x, y], [xi, yi], [8, 4], guard).vectorize(xi).parallel(y)
    out.update().tile(x, y, xo, yo, xi, yi, 8, 4, tail=guard).unroll(r)
    across.compute_at(level).store_in(br.MemoryType.Stack).vectorize(x, 4)
    level.set(br.LoopLevel(out, xo))
    text = out.to_text()
    for part in ("split(y, y, yi, 4, TailStrategy::GuardWithIf)", "compute_at(out, xo)", "Stack"):
        assert part in text
    np.testing.assert_array_equal(out.compile()(DATA), EXPECTED)


def test_directives_that_make_funcs():
    across, out, r = stencil()
    partial = out.update().rfactor(r, u)
    partial.compute_root()
    across.in_().compute_root()
    out.specialize(out.output_buffer().width() > 8).vectorize(x, 8)
    np.testing.assert_array_equal(out.compile()(DATA), EXPECTED)


def test_an_illegal_schedule_is_refused_with_its_reason():
    _, out, _ = stencil()
    out.vectorize(u, 4)
    with pytest.raises(br.CompileError, match="'u'"):
        out.compile()(DATA)
    np.testing.assert_array_equal(out.compile(schedule="auto")(DATA), EXPECTED)


@pytest.mark.filterwarnings("ignore::bromide.BromideWarning")
def test_any_arguments_to_any_directive_give_a_result_or_an_error():
    draw = random.Random(1)
    shown = 0
    for _ in range(400):
        across, out, r = stencil()
        pool = [x, y, xi, r, 4, -1, 0.5, None, across, out, br.LoopLevel.root(), [x, y], x + 1]
        pool += [br.TailStrategy.RoundUp, br.MemoryType.Stack, br.DeviceAPI.Host]
        receiver = draw.choice([across, out, out.update()])
        names = [
            name for name in dir(receiver) if name[0] != "_" and not hasattr(br.Pipeline, name)
        ]
        method = getattr(receiver, draw.choice(names))
        count = len(inspect.signature(method).parameters)
        try:
            method(*draw.choices(pool, k=draw.randint(max(0, count - 1), count + 3)))
            shown += bool(out.schedule("cpu", schedule="written").text)
        except (br.CompileError, TypeError, AttributeError, ValueError):
            pass
    assert shown > 10


def test_a_schedule_for_an_absent_gpu_draws_itself():
    _, out, _ = stencil()
    schedule = out.schedule(H200)
    assert "gpu_" in str(schedule)
    assert schedule._repr_html_().startswith("<iframe sandbox")
    assert "&lt;svg" in schedule._repr_html_()


def test_names_stay_text_in_the_notebook():
    f = br.Func('"><script>')
    f[x] = x
    f.set_estimate(x, 0, 100)
    schedule = f.schedule("cpu")
    assert "<script>" not in schedule.page
    assert schedule._repr_html_().count('"') == 6


def test_a_schedule_replays_from_memory_and_from_a_file(tmp_path):
    _, out, _ = stencil()
    schedule = out.schedule("cpu")
    schedule.save(tmp_path / "s.sched")
    assert out.schedule("cpu", schedule=tmp_path / "s.sched").text == schedule.text
    np.testing.assert_array_equal(out.compile(schedule=schedule)(DATA), EXPECTED)


def test_the_autoscheduler_fills_around_directives():
    across, out, _ = stencil()
    across.compute_root()
    text = out.apply_autoscheduler(H200, br.AutoschedulerParams("Anderson2021")).schedule_source
    assert "across.compute_root()" in text
    assert "gpu_" in text
