"""Runs a manifest that is a dict, with NumPy arrays in and out."""

import numpy as np

import uberkernel

x = np.arange(1000, dtype=np.float32)
manifest = {
    "sources": {"blas": {"code": "kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }"}},
    "buffers": {"x": x},
    "tasks": [{"kernel": "scale", "global": "len(x)", "args": ["x", 2], "repeat": 10}],
}
result = uberkernel.run(manifest)["x"]

np.testing.assert_array_equal(result, x * 1024)
print(result[:4])
