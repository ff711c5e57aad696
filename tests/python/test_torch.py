import copy
from pathlib import Path

import bromide as br
import pytest

torch = pytest.importorskip("torch")
functional = torch.nn.functional

CONVOLUTION = """input image: f64[w, h]
input taps: f64[3, 3]
param gain: f64 = 2
param shift: i32 = 0
output out[w, h]
edge = repeat_edge(image)
domain r(0, 3, 0, 3)
out(x, y) = tanh(gain * sum(taps(r.x, r.y) * edge(x + r.x - 1, y + r.y - 1))) + shift"""


def in_torch(image, taps, gain=2, shift=0):
    padded = functional.pad(image[None, None], (1, 1, 1, 1), mode="replicate")
    return torch.tanh(gain * functional.conv2d(padded, taps[None, None]))[0, 0] + shift


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def tensors(device):
    torch.manual_seed(0)
    shapes = [(5, 7), (3, 3), ()]
    return [
        (torch.randn(each, dtype=torch.float64) / 3).to(device).requires_grad_() for each in shapes
    ]


@pytest.fixture
def convolve():
    return br.torch.operator(br.Pipeline.parse(CONVOLUTION))


def assert_same_gradients(ours, theirs, tensors):
    torch.testing.assert_close(ours, theirs)
    adjoint = torch.randn_like(theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y, tensors, adjoint) for y in (ours, theirs)))


def test_plain_calls_take_and_give_tensors():
    text = "input a: bf16[w, h]\noutput out[w, h]\nout(x, y) = a(x, y) + bf16(1)"
    program = br.Pipeline.parse(text).compile()
    data = torch.arange(6, dtype=torch.bfloat16).reshape(2, 3)
    assert torch.equal(program(data.T), data.T + 1)
    with pytest.raises(TypeError, match=r"bromide\.torch\.operator"):
        program(data.requires_grad_())
    with torch.no_grad():
        assert not program(data).requires_grad


def test_gradients_agree_with_pytorch(convolve, tensors):
    assert_same_gradients(convolve(*tensors, shift=3), in_torch(*tensors, shift=3), tensors)


def test_gradients_agree_with_finite_differences(convolve, tensors):
    assert torch.autograd.gradcheck(convolve, tensors, nondet_tol=1e-12)


def test_second_derivatives(tensors):
    text = "input a: f64[w, h]\noutput f[w - 1, h]\nf(x, y) = sin(a(x, y)) * a(x + 1, y)"
    operator = br.torch.operator(br.Pipeline.parse(text))
    assert torch.autograd.gradgradcheck(operator, tensors[:1], nondet_tol=1e-12)


def test_only_the_gradients_that_are_needed_are_made(convolve, tensors):
    image, taps, _ = tensors
    assert_same_gradients(convolve(image.detach(), taps), in_torch(image.detach(), taps), [taps])


def test_torch_compile_needs_no_graph_break(convolve, tensors, device):
    def model(image, taps, gain):
        return convolve(image * 2, taps, gain, shift=1) + convolve(image, taps, 0.5)

    backend = "inductor" if device == "cuda" else "aot_eager"
    image, taps, gain = tensors
    theirs = in_torch(image * 2, taps, gain, 1) + in_torch(image, taps, 0.5)
    ours = torch.compile(model, fullgraph=True, backend=backend)(*tensors)
    assert_same_gradients(ours, theirs, tensors)


def test_a_module_with_an_operator_can_be_copied(convolve, tensors):
    torch.testing.assert_close(copy.deepcopy(convolve)(*tensors), in_torch(*tensors))


def test_mistakes_are_named(convolve, tensors):
    with pytest.raises(TypeError, match="image, taps, gain, shift"):
        convolve(tensors[0])
    with pytest.raises(TypeError, match="'taps' must be a tensor"):
        convolve(tensors[0], 3)
    with pytest.raises(br.RunError, match="'image'.*f64"):
        convolve(tensors[0].float(), tensors[1])


def test_the_slice_example_agrees_with_pytorch_and_learns(examples, device, monkeypatch):
    monkeypatch.syspath_prepend(examples / "python")
    monkeypatch.syspath_prepend(Path(examples).parent / "bench" / "python")
    import slice_in_torch
    import train_slice

    photo = torch.from_numpy(br.load_image(examples / "coffee.png"))[:, :100, :150].to(device)
    grid = train_slice.neutral_grid(photo)
    grid = (grid + 0.05 * torch.randn_like(grid)).requires_grad_()
    ours, theirs = train_slice.slicer()(grid, photo), slice_in_torch.gathered(grid, photo)
    torch.testing.assert_close(ours, theirs)
    adjoint = torch.randn_like(ours)
    gradients = (torch.autograd.grad(y, grid, adjoint) for y in (ours, theirs))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)
    _, losses = train_slice.train(photo, train_slice.edit(photo), steps=60)
    assert losses[-1] < losses[0] / 10
