"""A filter of a volume by dask-image: dask_filters.py gaussian|median INPUT.zarr OUTPUT.zarr"""

import sys

import dask.array
from dask_image import ndfilters

volume = dask.array.from_zarr(sys.argv[2])
if sys.argv[1] == "gaussian":
    result = ndfilters.gaussian_filter(volume, 2, mode="nearest")
else:
    result = ndfilters.median_filter(volume, 3, mode="nearest")
result.to_zarr(sys.argv[3])
