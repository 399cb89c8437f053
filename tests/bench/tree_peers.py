"""Times a peer's tree code on one core, with its building, at G = 1:

    tree_peers.py rebound|pytreegrav BODIES.npy ACCURACY

It takes the widest opening angle, in steps of 0.05, at which 99% of the accelerations have that
accuracy without softening. Prints the seconds and the 99th percentile of the error.
"""

import sys
import time

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]


def by_rebound(bodies: Reals, angle: float) -> tuple[float, Reals]:
    """A step from rest gives the accelerations as velocities. The wheel has only monopoles."""
    import rebound

    simulation, dt = rebound.Simulation(), 1e-12
    simulation.G, simulation.dt, simulation.opening_angle2 = 1, dt, angle**2
    simulation.integrator, simulation.gravity = "leapfrog", "tree"
    simulation.root_size = 2.5 * abs(bodies[:, 1:4]).max()
    for m, x, y, z in bodies[:, :4].tolist():
        simulation.add(m=m, x=x, y=y, z=z)
    start = time.perf_counter()
    simulation.steps(1)
    seconds, velocities = time.perf_counter() - start, np.empty((len(bodies), 3))
    simulation.serialize_particle_data(vxvyvz=velocities)
    return seconds, velocities / dt


def by_pytreegrav(bodies: Reals, angle: float) -> tuple[float, Reals]:
    from pytreegrav import Accel

    masses, positions = bodies[:, 0].copy(), bodies[:, 1:4].copy()
    settings = {"method": "tree", "theta": angle, "quadrupole": True, "parallel": False}
    Accel(positions[:2000], masses[:2000], **settings)  # compiles it
    start = time.perf_counter()
    accelerations = Accel(positions, masses, **settings)
    return time.perf_counter() - start, accelerations


def direct_sum(bodies: Reals, body: int) -> Reals:
    apart = np.delete(bodies[:, 1:4], body, axis=0) - bodies[body, 1:4]
    pull: Reals = np.delete(bodies[:, 0], body) / np.sum(apart**2, axis=1) ** 1.5 @ apart
    return pull


def main(peer: str, path: str, accuracy: str) -> None:
    bodies = np.load(path)
    sample = range(0, len(bodies), len(bodies) // 1000)
    exact = np.array([direct_sum(bodies, body) for body in sample])
    for angle in np.arange(0.9, 0, -0.05):
        seconds, found = (by_rebound if peer == "rebound" else by_pytreegrav)(bodies, angle)
        errors = np.linalg.norm(found[sample] - exact, axis=1) / np.linalg.norm(exact, axis=1)
        if np.quantile(errors, 0.99) <= float(accuracy):
            print(seconds, np.quantile(errors, 0.99))
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
