# Everything that a CPU build and its tests need, without root. See docs/building.md.
name: tessera
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Building
  - c-compiler
  - cxx-compiler # for nvcc
  - make
  - pkg-config
  - openmpi>=5
  - hdf5>=1.14=mpi_openmpi*
  - openblas
  - jansson
  - libtiff
  - libpng
  - libjpeg-turbo
  - zlib
  - libdeflate
  - liblzf
  - minizip
  - libnetcdf
  - libmatio
  - blosc
  - zstd
  # The analysis package
  - python>=3.11
  - h5py
  - matplotlib-base
  - numpy
  - pandas
  # Testing
  - cunit
  - biopython
  - hatchling
  - mpi4py
  - netcdf4
  - pillow
  - pytest
  - pytest-xdist
  - scikit-image
  - scipy
  - tifffile
  - h5netcdf
  - rasterio
  - rioxarray
  - xarray
  - zarr
