"""xarray_peer.py make FILE DAYS writes a compressed record of daily maps.
xarray_peer.py reduce FILE OUTPUT takes its mean and deviation over time, in one pass by Dask."""

import sys

import netCDF4
import numpy as np
import xarray

ROWS, COLUMNS = 720, 1440


def make(path: str, days: int) -> None:
    random = np.random.default_rng(0)
    latitudes, longitudes = np.linspace(-89.875, 89.875, ROWS), np.arange(COLUMNS) / 4
    climate = 275 + 25 * np.cos(np.radians(latitudes))[:, None] + np.sin(longitudes / 18)
    is_land = np.sin(latitudes / 15)[:, None] * np.cos(longitudes / 25) > 0.3
    with netCDF4.Dataset(path, "w") as file:
        for name, values, units in [
            ("time", np.arange(days), "days since 2000-01-01"),
            ("lat", latitudes, "degrees_north"),
            ("lon", longitudes, "degrees_east"),
        ]:
            file.createDimension(name, None if name == "time" else len(values))
            coordinate = file.createVariable(name, "f8", (name,))
            coordinate.units, coordinate[:] = units, values
        sst = file.createVariable(
            "sst",
            "f4",
            ("time", "lat", "lon"),
            compression="zlib",
            complevel=1,
            shuffle=True,
            chunksizes=(1, ROWS, COLUMNS),
            fill_value=1e20,
        )
        sst.units = "K"
        for day in range(days):
            sst[day] = np.where(
                is_land, 1e20, climate + random.standard_normal((ROWS, COLUMNS), "f4")
            )


def reduce(path: str, output: str) -> None:
    sst = xarray.open_dataset(path, chunks={"time": 16}).sst
    xarray.Dataset({"mean": sst.mean("time"), "std": sst.std("time")}).compute().to_netcdf(output)


if sys.argv[1] == "make":
    make(sys.argv[2], int(sys.argv[3]))
else:
    reduce(*sys.argv[2:])
