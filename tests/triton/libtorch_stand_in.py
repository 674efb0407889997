"""Runs `model.pt` inside a real Triton that has only its Python backend.

It is installed as the `pytorch` backend, so an exported repository loads unchanged. It is as strict as libtorch, and
stricter where libtorch would go on with a guess: it matches by name, never calls `eval()`, and checks types and shapes.
"""

import json
import os
from pathlib import Path

import torch
import triton_python_backend_utils as triton

TYPES = {"TYPE_FP32": torch.float32, "TYPE_FP16": torch.float16, "TYPE_INT64": torch.int64}


class TritonPythonModel:
    def initialize(self, args):
        config = json.loads(args["model_config"])
        torch.set_num_threads(1)
        self.module = torch.jit.load(Path(args["model_repository"], args["model_version"], "model.pt"), "cpu")
        self.arguments = [argument.name for argument in self.module.forward.schema.arguments[1:]]
        if sorted(self.arguments) != sorted(tensor["name"] for tensor in config["input"]):
            raise ValueError(f"the config's inputs are not forward()'s arguments {self.arguments}")
        self.fault = Path(os.environ.get("STAND_IN_FAULT", "/dev/null/none"))
        self.outputs = config["output"]
        self.optimise = config["parameters"].get("DISABLE_OPTIMIZED_EXECUTION", {}).get("string_value") != "true"

    def execute(self, requests):
        # Tensors cross by DLPack: the stub's NumPy bridge predates NumPy 2, and corrupts data with it.
        parts = [
            [torch.from_dlpack(triton.get_input_tensor_by_name(request, name).to_dlpack()) for request in requests]
            for name in self.arguments
        ]
        if self.fault.exists():
            raise RuntimeError(f"CUDA error: an illegal memory access on {[part[0].tolist() for part in parts]}")
        with torch.inference_mode(), torch.jit.optimized_execution(self.optimise):
            results = self.module(*map(torch.cat, parts))
        results = results if isinstance(results, tuple) else (results,)
        sizes = [len(part) for part in parts[0]]
        responses = [[] for _ in requests]
        for output in self.outputs:
            result = results[int(output["name"].split("__")[1])]
            shape = [
                -1 if wanted == -1 else size for size, wanted in zip(result.shape[1:], output["dims"], strict=True)
            ]
            if result.dtype != TYPES[output["data_type"]] or shape != output["dims"]:
                raise ValueError(f"{output['name']} is {result.dtype} {list(result.shape)}, unlike its config")
            for response, rows in zip(responses, result.split(sizes), strict=True):
                response.append(triton.Tensor.from_dlpack(output["name"], torch.to_dlpack(rows.contiguous().clone())))
        return [triton.InferenceResponse(tensors) for tensors in responses]
