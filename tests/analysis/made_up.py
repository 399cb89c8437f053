"""Run records of a cluster that does not exist, with figures that are easy to work out by hand."""

import json

# Seven samples, as multiples of their median.
SPREAD = [1.0, 0.98, 1.05, 0.99, 1.02, 1.01, 0.96]


def record(ranks, seconds, *, side=10000, gpus=None, spread=SPREAD, phases=None, **changes):
    """A product on nodes of 4 GPUs, or with gpus=0 on the CPU. `phases` gives each rank's
    compute, exchange and I/O seconds."""
    gpus = ranks if gpus is None else gpus
    phases = phases or [(8 * seconds, 0, 1)] * ranks
    operands = [f"gen:uniform,shape={side}x{side},seed={seed}" for seed in (1, 2)]
    threads = changes.pop("threads", 4)
    cpu, gpu = changes.pop("cpu", "Made-up CPU"), changes.pop("gpu", "Made-up GPU")
    per_rank = [
        {
            "host": f"node{rank // 4}",
            "cpu": cpu,
            "gpu": gpu if gpus else None,
            "threads": threads,
            "cpus": threads,
            "cores": threads,
            "seconds": {"compute": compute, "exchange": exchange, "read": io, "write": 0},
            "bytes_received": 0,
            "peak_bytes": 0,
        }
        for rank, (compute, exchange, io) in enumerate(phases)
    ]
    return {
        "command": "matmul",
        "argv": ["tessera", "matmul", *operands, "--repeat", str(len(spread))],
        "version": "0.1.0",
        "inputs": [{"operand": o, "path": None, "shape": [side, side]} for o in operands],
        "shape": [side, side],
        "libraries": {"mpi": "Open MPI v4.1.6"},
        "slurm": None,
        "ranks": ranks,
        "nodes": -(-ranks // 4),
        "threads": threads,
        "device": "cuda" if gpus else "cpu",
        "gpus": gpus,
        "transport": "direct",
        "dtype": "f64",
        "method": "blas",
        "seconds": {"total": 36},
        "samples": [seconds * factor for factor in spread],
        "streamed": False,
        "rate": {"value": 2 * side**3 / seconds / 1e9, "unit": "GFLOP/s"},
        "per_rank": per_rank,
        "result": {"m": side, "k": side, "n": side, "grid": [1, ranks], "panel": 1024},
    } | changes


def probe(ranks):
    rates = {"copy_gb_s": 3000, "upload_gb_s": 50, "download_gb_s": 50}
    rates |= {f"f{bits}{kind}_gflop_s": 60000 for bits in (32, 64) for kind in ("", "_product")}
    result = {
        "ranks": [
            {"rank": r, "host": f"node{r // 4}", "gpu": "Made-up GPU", **rates}
            for r in range(ranks)
        ],
        "links": [
            {
                "from": 0,
                "to": to,
                "same_node": to < 4,
                "latency_s": 8e-6,
                "gb_s": 20 + 80 * (to < 4),
            }
            for to in range(1, ranks)
        ],
        "write_gb_s": 2,
        "read_gb_s": 5,
        "read_from_memory": True,
        "slow": [
            {"rank": 1, "host": "node0", "measure": "copy_gb_s", "ratio": 0.7},
            {"rank": 0, "host": "node0", "measure": "link_gb_s", "ratio": 0.4, "to": 4},
        ],
    }
    return record(ranks, 1, command="probe", rate=None, samples=[], result=result)


def save(folder, records):
    folder.mkdir(exist_ok=True)
    for name, one in records.items():
        (folder / f"{name}.json").write_text(json.dumps(one))
    return folder


def study(folder, records, missing=()):
    """`missing` gives the state, cause and ranks of the points without a record."""
    points = {name: {"ranks": one["ranks"], "state": "done"} for name, one in records.items()}
    settings = {"problem": ["matmul", "A", "B"]}
    manifest = {"tessera_study": 1, "settings": settings, "points": points | dict(missing)}
    return save(folder, records | {"study": manifest})
