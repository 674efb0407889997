"""A trained network's graphs in the forms that serve them: ONNX, TorchScript and a Triton repository."""
