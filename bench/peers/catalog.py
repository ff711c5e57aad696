"""The arguments of each workload, in the order that its generator declares them."""

from dataclasses import dataclass, replace

Extents = tuple[int, ...]  # x first


@dataclass(frozen=True)
class Array:
    name: str
    dtype: str
    extents: Extents
    scale: float = 1  # the largest value
    grows: tuple[int, ...] = (0, 1)  # the dimensions that follow the image's size
    is_picture: bool = True  # else noise around zero

    def larger(self) -> "Array":
        extents = tuple(n + (d in self.grows) for d, n in enumerate(self.extents))
        return replace(self, extents=extents)


@dataclass(frozen=True)
class Workload:
    inputs: list[Array]
    scalars: list[int | float]  # equal to the defaults in the .pipe file
    output: Array
    # A share of the largest expected value. Integers that come from floats may differ a little.
    tolerance: float

    @property
    def can_grow(self) -> bool:
        return any(array.grows for array in self.inputs)


def weights(name: str, extents: Extents, scale: float = 1) -> Array:
    return Array(name, "float32", extents, scale, grows=(), is_picture=False)


def out(dtype: str, extents: Extents) -> Array:
    return Array("out", dtype, extents)


GREY, COLOUR, PHOTO, VIDEO = (1536, 2560), (1536, 2560, 3), (4032, 3024, 3), (1920, 1080)
IMAGE, FLOATS = Array("image", "float32", COLOUR), out("float32", COLOUR)
PHOTO_IMAGE = Array("image", "uint8", PHOTO, 255)

WORKLOADS = {
    "blur": Workload(
        [Array("image", "uint16", (2568, 1922), 4095)], [], out("uint16", (2560, 1920)), 0
    ),
    "unsharp": Workload([IMAGE], [], FLOATS, 1e-5),
    "harris": Workload([IMAGE], [], out("float32", (1530, 2554)), 1e-4),
    "slice": Workload(
        [Array("grid", "float32", (127, 96, 9, 12), 0.4, grows=()), PHOTO_IMAGE],
        [],
        out("uint8", PHOTO),
        0.005,
    ),
    "stencil_chain": Workload([Array("image", "uint16", GREY, 65535)], [], out("uint16", GREY), 0),
    "nl_means": Workload([IMAGE], [7, 7, 0.12], FLOATS, 1e-4),
    "hist": Workload([Array("image", "uint8", COLOUR, 255)], [], out("uint8", COLOUR), 0.012),
    "iir_blur": Workload([IMAGE], [0.5], FLOATS, 1e-5),
    "bilateral_grid": Workload(
        [Array("image", "float32", GREY)], [0.1], out("float32", GREY), 1e-3
    ),
    "max_filter": Workload([IMAGE], [], FLOATS, 0),
    "bgu": Workload(
        [
            Array("source", "float32", (192, 320, 3), grows=()),
            Array("target", "float32", (192, 320, 3), 0.8, grows=()),
            IMAGE,
        ],
        [0.125, 16],
        FLOATS,
        5e-3,
    ),
    # A last bit of the luma can move a pixel one step along the table, which is worth up to 0.2%.
    "local_laplacian": Workload(
        [Array("image", "uint16", COLOUR, 65535)], [8, 1 / 7, 1.0], out("uint16", COLOUR), 3e-3
    ),
    "conv_layer": Workload(
        [
            weights("features", (128, 102, 82, 5)),
            weights("weights", (128, 3, 3, 128)),
            weights("bias", (128,)),
        ],
        [],
        out("float32", (128, 100, 80, 5)),
        1e-4,
    ),
    "demosaic": Workload(
        [Array("mosaic", "uint16", PHOTO[:2], 65535)], [2.2], out("uint8", PHOTO), 0.005
    ),
    "lanczos": Workload([PHOTO_IMAGE], [], out("uint8", (1612, 1209, 3)), 0.005),
    "pyramid_blend": Workload(
        [
            Array("left", "float32", COLOUR),
            Array("right", "float32", COLOUR, 0.8),
            Array("mask", "float32", GREY),
        ],
        [],
        FLOATS,
        1e-5,
    ),
    "stereo": Workload(
        [Array("left", "uint8", VIDEO, 255), Array("right", "uint8", VIDEO, 255)],
        [],
        out("uint8", VIDEO),
        0,
    ),
    "softmax": Workload(
        [Array("scores", "float32", (2048, 8192), 8, is_picture=False)],
        [],
        out("float32", (2048, 8192)),
        1e-4,
    ),
    "separable_conv": Workload(
        [
            Array("features", "float32", (32, 112, 112, 16), grows=(1, 2), is_picture=False),
            weights("filters", (32, 3, 3)),
            weights("weights", (64, 32)),
            weights("bias", (64,)),
        ],
        [],
        out("float32", (64, 112, 112, 16)),
        1e-5,
    ),
}

# The workloads that array_programs.py also has.
IN_FRAMEWORKS = [
    "blur",
    "unsharp",
    "harris",
    "slice",
    "conv_layer",
    "stereo",
    "softmax",
    "separable_conv",
]
