"""Reading sharded Zarr stores, beside tensorstore."""

from collections.abc import Iterator

from measure import Programs, Row


def on_cpu(_programs: Programs) -> Iterator[Row]:
    yield from ()
