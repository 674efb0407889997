"""What runs a model's graphs: ONNX Runtime in this process, or a Triton server."""
