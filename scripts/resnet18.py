"""ResNet-18 with seeded weights, as an ONNX file.

It encodes the few messages itself, so that a check on a borrowed machine needs no Python package.
"""

import math
import random
from array import array

# A prime, so that no wrong stride finds an equal weight.
WEIGHTS_IN_A_CYCLE = 4093
FLOAT, INTEGERS = 1, 7


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    parts = []
    for tag, value in fields:
        if isinstance(value, int):
            parts += [varint(tag << 3), varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [varint(tag << 3 | 2), varint(len(data)), data]
    return b"".join(parts)


class Graph:
    def __init__(self) -> None:
        self.fields: list[tuple[int, bytes]] = []
        self.random = random.Random(18)

    def weights(self, shape: list[int], spread: float) -> str:
        name, count = f"w{len(self.fields)}", math.prod(shape)
        cycle = [self.random.uniform(-spread, spread) for _ in range(WEIGHTS_IN_A_CYCLE)]
        data = (array("f", cycle) * (count // len(cycle) + 1))[:count].tobytes()
        dims = [(1, extent) for extent in shape]
        self.fields.append((5, message(*dims, (2, FLOAT), (8, name), (9, data))))
        return name

    def node(self, kind: str, *inputs: str, **lists: list[int]) -> str:
        name = f"{kind}{len(self.fields)}"
        attributes = [
            (5, message((1, key), *((8, value) for value in values), (20, INTEGERS)))
            for key, values in lists.items()
        ]
        node = message(*((1, each) for each in inputs), (2, name), (4, kind), *attributes)
        self.fields.append((1, node))
        return name

    def conv(self, x: str, inputs: int, outputs: int, taps: int, stride: int) -> str:
        """With its BatchNormalization folded in, as exporters leave it."""
        weights = self.weights([outputs, inputs, taps, taps], math.sqrt(3 / inputs) / taps)
        bias = self.weights([outputs], 0.1)
        return self.node("Conv", x, weights, bias, pads=[taps // 2] * 4, strides=[stride] * 2)


def tensor(name: str, shape: list[int]) -> bytes:
    dims = message(*((1, message((1, extent))) for extent in shape))
    return message((1, name), (2, message((1, message((1, FLOAT), (2, dims))))))


def resnet18(side: int) -> bytes:
    graph = Graph()
    x = graph.node("Relu", graph.conv("image", 3, 64, 7, 2))
    x = graph.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    before = 64
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = channels // before
        skip = x if stride == 1 else graph.conv(x, before, channels, 1, stride)
        x = graph.node("Relu", graph.conv(x, before, channels, 3, stride))
        x = graph.node("Relu", graph.node("Add", graph.conv(x, channels, channels, 3, 1), skip))
        before = channels
    x = graph.node("Flatten", graph.node("GlobalAveragePool", x))
    x = graph.node("Gemm", x, graph.weights([512, 1000], 0.08), graph.weights([1000], 0.1))
    ends = [(11, tensor("image", [1, 3, side, side])), (12, tensor(x, [1, 1000]))]
    return message((1, 8), (7, message(*graph.fields, *ends)), (8, message((2, 17))))
