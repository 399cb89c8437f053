"""laplace in three dimensions and with materials, beside hypre and TauFactor's figures."""

import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from measure import Programs, Row, Work, alternate, within

CUBE_MILLISECONDS, PORES_SECONDS = 80, 1.4
# TauFactor on an H100, in f32 and with fluxes equal to 1e-3. It is not run here.
TAUFACTOR_SECONDS, TAUFACTOR_TORTUOSITY = 14.2, 2.684
SIDES = "left", "right", "top", "bottom"
INSULATED = [f"--{side}=flux:0" for side in SIDES]
PERIODIC = [f"--{side}=periodic" for side in (*SIDES, "front", "back")]


def pores(n: int, programs: Programs) -> tuple[Path, np.ndarray]:
    noise = np.random.default_rng(1).standard_normal((n, n, n), "f4")
    smooth = ndimage.gaussian_filter(noise, 3)
    is_pore = (smooth < np.quantile(smooth[::4, ::4, ::4], 0.4)).astype("u1")
    np.save(path := programs.scratch / f"pores-{n}.npy", is_pore)
    return path, is_pore


def cube(shape: str) -> list[object]:
    return ["laplace", "--shape", shape, "--left", 1, "--tol", 1e-10]


def diffusion(coefficient: object) -> list[object]:
    return ["laplace", "--coefficient", coefficient, "--front", 1, "--back", 0, *INSULATED]


def timed(programs: Programs, name: str, arguments: list[object]) -> tuple[str, float, Any]:
    record = programs.record(*arguments, "--device", "cuda", "--repeat", 3)
    name = f"{name}, {record['result']['iterations']} iterations, GPU"
    return name, statistics.median(record["samples"]), record["result"]


def on_gpu(programs: Programs) -> Iterator[Row]:
    name, seconds, _ = timed(programs, "512³, constant k", cube("512x512x512"))
    yield within(name, seconds * 1e3, CUBE_MILLISECONDS, "ms")

    iterations = {}
    for n in 128, 512:
        path, is_pore = pores(n, programs)
        name, seconds, result = timed(programs, f"pores {n}³", diffusion(path))
        iterations[n] = result["iterations"]
        yield within(name, seconds, PORES_SECONDS, "s")
    yield Work(name, 0).row(seconds, "TauFactor (quoted)", TAUFACTOR_SECONDS, least=10)
    yield within("pores 512³: the fluxes' imbalance", result["imbalance"], 1e-6, "")
    tortuosity = is_pore.mean() / result["effective_conductivity"]
    off = 100 * abs(tortuosity / TAUFACTOR_TORTUOSITY - 1)
    yield within(f"pores 512³: tortuosity {tortuosity:.3f}, off TauFactor's by", off, 2, "%")
    yield within("pores: iterations at 512³ over 128³", iterations[512] / iterations[128], 1.5, "")

    np.save(grains := programs.scratch / "grains.npy", 1 + np.float32(1e6) * is_pore)
    plates = np.zeros_like(is_pore)
    plates[200, 100:400, 100:400], plates[300, 100:400, 100:400] = 1, 2
    np.save(mask := programs.scratch / "plates.npy", plates)
    np.save(dipole := programs.scratch / "dipole.npy", (plates == 1) - (plates == 2).astype("f4"))
    for name, arguments in {
        "1024³, constant k": cube("1024x1024x1024"),
        "501 × 487 × 523, constant k": cube("501x487x523"),
        "512³, spacings 4 × 1 × 1": [*cube("512x512x512"), "--spacing", "4x1x1"],
        "512³, periodic": ["laplace", "--shape", "512x512x512", "--source", dipole, *PERIODIC],
        "8192², two walls insulated": [*cube("8192x8192"), *INSULATED[2:]],
        "512³, a capacitor": ["laplace", mask, "--fixed", mask],
        "512³, two materials a million apart": diffusion(grains),
        "256³, a random k at each point": diffusion("gen:uniform,shape=256x256x256"),
        "4096², a random k at each point": [
            "laplace",
            "--left",
            1,
            "--coefficient",
            "gen:uniform,shape=4096x4096",
        ],
    }.items():
        named, seconds, _ = timed(programs, name, arguments)
        yield Row(named, f"{seconds * 1e3:.0f} ms")


def on_cpu(programs: Programs) -> Iterator[Row]:
    if not (programs.build / "peer-hypre").exists():
        return
    n, timing = 256, ("--device", "cpu", "--repeat", 2)
    timers = [
        programs.tessera(*cube(f"{n}x{n}x{n}"), *timing, ranks=2, cores=2),
        programs.peer("hypre", "f64", n, 2, 3, ranks=2, cores=2),
    ]
    own, hypre = alternate(timers, rounds=2)
    yield Work(f"{n}³, constant k, 2 cores", 0).row(own, "hypre's PFMG", hypre, least=2)

    for n in 128, 256:
        path, is_pore = pores(n, programs)
        parts, _ = ndimage.label(is_pore)
        joined = np.isin(parts, np.intersect1d(parts[0], parts[-1])) * is_pore
        joined.tofile(raw := programs.scratch / "joined")
        timers = [
            programs.tessera(*diffusion(path), *timing, ranks=2, cores=2),
            programs.peer("hypre_pores", "f64", n, 2, raw, ranks=2, cores=2),
        ]
        own, hypre = alternate(timers, rounds=4 if n < 256 else 2)
        yield Work(f"pores {n}³, 2 cores", 0).row(own, "hypre's BoomerAMG", hypre, least=2)
