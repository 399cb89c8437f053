"""Times REBOUND's leapfrog with its direct sum, at G = 1 on one core:

    rebound_peer.py BODIES.npy SOFTENING DT STEPS REPEAT

BODIES has the columns m x y z vx vy vz. Prints the seconds of each timed run. A step evaluates each
pair once. The wheel has the flags of a build from source: -O3, without OpenMP or -march.
"""

import sys
import time

import numpy as np
import rebound
from numpy.typing import NDArray


def seconds(bodies: NDArray[np.float64], softening: float, dt: float, steps: int) -> float:
    """Only the steps are timed. They are one call into C, and the last is not shortened."""
    simulation = rebound.Simulation()
    simulation.G = 1
    simulation.integrator = "leapfrog"
    simulation.gravity = "basic"
    simulation.softening = softening
    simulation.dt = dt
    for m, x, y, z, vx, vy, vz in bodies.tolist():
        simulation.add(m=m, x=x, y=y, z=z, vx=vx, vy=vy, vz=vz)
    start = time.perf_counter()
    simulation.steps(steps)
    return time.perf_counter() - start


def main(path: str, softening: str, dt: str, steps: str, repeat: str) -> None:
    bodies = np.load(path)
    seconds(bodies, float(softening), float(dt), 1)
    for _ in range(int(repeat)):
        print(seconds(bodies, float(softening), float(dt), int(steps)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
