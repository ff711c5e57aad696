bromide_module(text USES rules io_arrays onnx)
