"""Compiles one of export.py's networks with torch.compile, and times it in a CUDA graph.

Arguments: NETWORK default|f16 channels_last|contiguous. It prints a line when it is ready, and
answers each line that it is sent with a time in microseconds. Without a GPU it runs on the CPU.
"""

import statistics
import sys
import time

from export import build, photo, torch

SAMPLES, CALLS_IN_A_SAMPLE = 9, 30


def main() -> None:
    name, precision, layout = sys.argv[1:]
    on_gpu = torch.cuda.is_available()
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    place = {
        "device": "cuda" if on_gpu else "cpu",
        "dtype": torch.float16 if precision == "f16" else torch.float32,
        "memory_format": torch.channels_last
        if layout == "channels_last"
        else torch.contiguous_format,
    }
    network, image = build(name).to(**place), photo().to(**place)
    start = time.perf_counter()
    backend = "inductor" if on_gpu else "eager"
    compiled = torch.compile(network, fullgraph=True, dynamic=False, backend=backend)
    compiled(image)
    seconds = time.perf_counter() - start
    if on_gpu:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            compiled(image)
        torch.cuda.synchronize()
    print(seconds, flush=True)
    for _ in sys.stdin:
        samples = []
        for _ in range(SAMPLES if on_gpu else 1):
            start = time.perf_counter()
            for _ in range(CALLS_IN_A_SAMPLE):
                graph.replay() if on_gpu else compiled(image)
            if on_gpu:
                torch.cuda.synchronize()
            samples.append((time.perf_counter() - start) * 1e6 / CALLS_IN_A_SAMPLE)
        print(statistics.median(samples), flush=True)


if __name__ == "__main__":
    main()
