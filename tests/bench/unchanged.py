"""Times a @ b as a user's script would, and prints JSON: unchanged.py cupy|torch N DTYPE..."""

import importlib
import json
import statistics
import sys
import time

module, n, seconds = importlib.import_module(sys.argv[1]), int(sys.argv[2]), {}
for name in sys.argv[3:]:
    if module.__name__ == "torch":
        a, b = (module.randn(n, n, dtype=getattr(module, name), device="cuda") for _ in "ab")
    else:
        shape, real = (n, 2 * n if "complex" in name else n), name.replace("complex128", "float64")
        a, b = (module.random.standard_normal(shape, real).view(name) for _ in "ab")
    samples = []
    for _ in range(4):  # the first warms up
        start = time.perf_counter()
        (a @ b)[0, 0].item()
        samples.append(time.perf_counter() - start)
    seconds[name] = statistics.median(samples[1:])
print(json.dumps(seconds))
