# `make` builds build/tessera and installs nothing. docs/building.md explains targets and variables.

# Conda's compilers set BUILD in the environment, to the name of a platform.
BUILD := $(or $(filter-out $(CONDA_TOOLCHAIN_BUILD),$(BUILD)),build)
PREFIX ?= /usr/local
CUDA_ARCHS ?= 75 80 90
CFLAGS ?= -O3 -g
NVCCFLAGS ?= -O3 -lineinfo
PKG_CONFIG ?= pkg-config
VENV := .venv
COMMA := ,
PYTHON ?= $(firstword $(wildcard $(CURDIR)/$(VENV)/bin/python3) python3)

.PHONY: all setup run test test-slurm lint format bench bundle headers install uninstall dist info clean
.DELETE_ON_ERROR:
# Keep the objects that only pattern rules name.
.SECONDARY:

ifneq ($(filter setup,$(MAKECMDGOALS)),)

# What `setup` installs must be there before the compilers and libraries are looked for, so the
# other goals go to a second make.
LATER := $(filter-out setup,$(MAKECMDGOALS))
setup:
	src/make/setup.sh $(or $(LATER),run test)
	$(if $(LATER),$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) $(LATER))
$(LATER): setup ; @:

else

DOCUMENTS := $(BUILD)/tessera.1 $(BUILD)/tessera.bash
PRODUCTS := $(BUILD)/tessera $(BUILD)/libtessera.so $(BUILD)/libtessera-dropin.so $(DOCUMENTS)
all: $(PRODUCTS)

quote = '$(subst ','\'',$1)'
# The named variables, as settings for a command.
pass = $(foreach v,$1,$v=$(call quote,$($v)))

# ---- Libraries: NAME_CFLAGS and NAME_LIBS overrule what pkg-config says.

first_package = $(firstword $(foreach p,$1,$(shell $(PKG_CONFIG) --exists $p 2>/dev/null && echo $p)))
# library NAME,PKG_CONFIG_NAMES,LIBS_WITHOUT_PKG_CONFIG
define library
$1_PACKAGE := $$(call first_package,$2)
ifeq ($$(origin $1_CFLAGS),undefined)
$1_CFLAGS := $$(if $$($1_PACKAGE),$$(shell $(PKG_CONFIG) --cflags $$($1_PACKAGE)))
endif
ifeq ($$(origin $1_LIBS),undefined)
$1_LIBS := $$(if $$($1_PACKAGE),$$(shell $(PKG_CONFIG) --libs $$($1_PACKAGE)),$3)
endif
endef
LINKED := MPI HDF5 BLAS JANSSON TIFF PNG JPEG ZLIB DEFLATE LZF MINIZIP BLOSC ZSTD
# Where there are both, the library must be the one whose mpirun will start the ranks.
MPI_PACKAGES := $(if $(findstring HYDRA,$(shell mpirun --version 2>/dev/null)),mpich) ompi-c mpi-c mpich
$(eval $(call library,MPI,$(MPI_PACKAGES),-lmpi))
# Debian has an HDF5 for each MPI, and both may be installed.
MPI_FAMILY := $(if $(findstring mpich,$(MPI_PACKAGE) $(MPI_LIBS)),mpich,openmpi)
$(eval $(call library,HDF5,hdf5-$(MPI_FAMILY) hdf5-mpi hdf5,-lhdf5))
$(eval $(call library,BLAS,openblas,-lopenblas))
$(eval $(call library,JANSSON,jansson,-ljansson))
$(eval $(call library,TIFF,libtiff-4,-ltiff))
$(eval $(call library,PNG,libpng,-lpng))
$(eval $(call library,JPEG,libjpeg,-ljpeg))
# Only its header is used, so STB_LIBS is not linked.
$(eval $(call library,STB,stb,))
$(eval $(call library,ZLIB,zlib,-lz))
$(eval $(call library,DEFLATE,libdeflate,-ldeflate))
$(eval $(call library,LZF,liblzf,-llzf))
$(eval $(call library,MINIZIP,minizip,-lminizip))
$(eval $(call library,BLOSC,blosc,-lblosc))
$(eval $(call library,ZSTD,libzstd,-lzstd))
# kseq.h is one header, with no pkg-config file. The copies of bwa, htslib and minimap2 all serve.
KSEQ_CFLAGS ?= $(if $(wildcard .headers/kseq.h),,-I/usr/include/bwa)
# These two are optional, and are loaded on first use: they may bring a second HDF5 with them. Only
# the files that call them get their flags, which may name the headers of that HDF5 too.
LOADED := NETCDF MATIO
$(eval $(call library,NETCDF,netcdf,-lnetcdf))
$(eval $(call library,MATIO,matio,-lmatio))
soname = $(shell src/make/soname.sh $2 $(call quote,$(filter-out -lhdf5%,$($1_LIBS))) $(CC) $(CPPFLAGS) $($1_CFLAGS) $(LDFLAGS))
NETCDF_SONAME := $(call soname,NETCDF,netcdf.h)
MATIO_SONAME := $(call soname,MATIO,matio.h)
LOADED_CFLAGS := $(foreach l,$(LOADED),$(if $($l_SONAME),$(patsubst -I%,-isystem %,$($l_CFLAGS)) -DTS_$l_SONAME=\"$($l_SONAME)\"))
$(eval $(call library,CUNIT,cunit,-lcunit))
$(eval $(call library,SCALAPACK,scalapack-$(MPI_FAMILY) scalapack,-lscalapack))

ifeq ($(origin NVCC),undefined)
NVCC := $(firstword $(shell command -v nvcc) $(wildcard $(CUDA_HOME:%=%/bin/nvcc) \
	/usr/local/cuda/bin/nvcc $(CURDIR)/$(VENV)/lib/python3*/site-packages/nvidia/cu*/bin/nvcc))
endif

INCLUDES := -Isrc/include -Isrc -I.
# Random123, stb_image and kseq.h, where `make headers` or a tarball brought them.
HEADERS := $(patsubst %,-isystem %,$(wildcard .headers))
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(MPI_CFLAGS) $(HDF5_CFLAGS) $(BLAS_CFLAGS) $(JANSSON_CFLAGS) \
	$(TIFF_CFLAGS) $(PNG_CFLAGS) $(JPEG_CFLAGS) $(STB_CFLAGS) $(ZLIB_CFLAGS) $(DEFLATE_CFLAGS) $(LZF_CFLAGS) \
	$(MINIZIP_CFLAGS) $(BLOSC_CFLAGS) $(ZSTD_CFLAGS) $(KSEQ_CFLAGS)) $(HEADERS)
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wformat=2 -Wno-format-nonliteral -Wvla \
	-Werror=switch
# Contraction would let the compiler, not the source, decide the bits of a result.
LANGUAGE := -std=c11 -D_GNU_SOURCE -fPIC -fvisibility=hidden -fopenmp -ffp-contract=off -fno-math-errno -fno-trapping-math
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(INCLUDES) $(LIBRARY_CFLAGS) $(CPPFLAGS) $(CFLAGS)
LIBS := $(HDF5_LIBS) $(MPI_LIBS) $(BLAS_LIBS) $(JANSSON_LIBS) $(TIFF_LIBS) $(PNG_LIBS) $(JPEG_LIBS) \
	$(ZLIB_LIBS) $(DEFLATE_LIBS) $(LZF_LIBS) $(MINIZIP_LIBS) $(BLOSC_LIBS) $(ZSTD_LIBS) -ldl -lm
LINK = $(CC) -fopenmp $(CFLAGS) $(LDFLAGS)

MANUAL_SOURCES := $(wildcard src/app/manual/*.c)
APP_SOURCES := $(filter-out src/app/main.c,$(wildcard src/app/*.c src/app/commands/*.c))
DROPIN_SOURCES := $(wildcard src/dropin/*.c)
C_SOURCES := $(filter-out src/app/% src/dropin/%,$(wildcard src/*/*.c src/*/*/*.c io/*.c io/*/*.c))
ifneq ($(NVCC),)
GPU_SOURCES := $(wildcard cuda/*/*.cu)
CUDA_ROOT := $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)
CUDA_LIB := $(patsubst %/,%,$(dir $(firstword $(wildcard \
	$(foreach d,lib64 lib targets/*/lib,$(CUDA_ROOT)/$d/libcudart_static.a)))))
# The run path lets cuBLAS be found when it is loaded, on first use.
CUDA_LIBS := $(CUDA_LIB:%=-L% -Wl,-rpath,$(CUDA_LIB)) -lcudart_static -lstdc++ -lrt
GENCODE := $(foreach a,$(CUDA_ARCHS),-gencode arch=compute_$a,code=sm_$a) \
	-gencode arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS))
COMPILE_CUDA = $(NVCC) -std=c++17 --fmad=false -Xfatbin=-compress-all -Xcompiler -Wall,-Wextra,-Werror=switch,-ffp-contract=off \
	-Xcompiler -fPIC,-fvisibility=hidden \
	$(GENCODE) $(INCLUDES) $(HEADERS) $(CPPFLAGS) $(NVCCFLAGS)
else
GPU_SOURCES := cuda/runtime/absent.c
endif
LIBRARY_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(C_SOURCES) $(GPU_SOURCES))
OBJECTS := $(APP_SOURCES:%=$(BUILD)/obj/%.o) $(LIBRARY_OBJECTS)

# ---- The library and the program

# The library exports the functions of tessera.h, and nothing of OpenMP or CUDA's static runtime.
$(BUILD)/exports: src/include/tessera.h $(BUILD)/settings
	{ echo '{ global:'; grep -o 'ts_[a-z_]*(' $< | tr '(' ';'; echo 'local: *; };'; } >$@

$(BUILD)/libtessera.so.0: $(LIBRARY_OBJECTS) $(BUILD)/exports
	$(LINK) -shared -Wl,-soname,$(@F),--version-script=$(BUILD)/exports -o $@ $(LIBRARY_OBJECTS) \
		$(CUDA_LIBS) $(LIBS) $(LDLIBS)

$(BUILD)/libtessera.so: $(BUILD)/libtessera.so.0
	ln -sf $(<F) $@

# A preloaded library's dependencies would replace those of the program. So the drop-in needs only
# the C library, and loads libtessera privately from its own folder.
$(BUILD)/libtessera-dropin.so: $(DROPIN_SOURCES:%=$(BUILD)/obj/%.o) | $(BUILD)/libtessera.so.0
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -Wl,-soname,$(@F),-z,nodelete -o $@ $^ -ldl -lm

# The program has the library linked in, so that it runs wherever it is copied.
$(BUILD)/tessera: $(BUILD)/obj/src/app/main.c.o $(OBJECTS)
	$(LINK) -o $@ $^ $(CUDA_LIBS) $(LIBS) $(LDLIBS)
	$(if $(NVCC),,@echo "No nvcc was found, so $@ is CPU-only.")

# Writes the man page and the completion from the commands' descriptors.
$(BUILD)/manual: $(MANUAL_SOURCES:%=$(BUILD)/obj/%.o) $(OBJECTS)
	$(LINK) -o $@ $^ $(CUDA_LIBS) $(LIBS) $(LDLIBS)

$(DOCUMENTS): $(BUILD)/manual
	$< $(@F) >$@

$(BUILD)/obj/%.c.o: %.c $(BUILD)/settings
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/obj/io/arrays/%_library.c.o: private COMPILE += $(LOADED_CFLAGS)

# Hopper's matrix instructions are in no later card, and so have a target of their own.
$(BUILD)/obj/cuda/linalg/modular_product.cu.o: private GENCODE := \
	$(subst compute_90$(COMMA)code=sm_90,compute_90a$(COMMA)code=sm_90a,$(GENCODE))

$(BUILD)/obj/%.cu.o: %.cu $(BUILD)/settings
	@mkdir -p $(@D)
	$(COMPILE_CUDA) -MMD -MP -c -o $@ $<

CHECK_LIBRARIES = $(call pass,COMPILE LINK MPI_FAMILY $(addsuffix _LIBS,$(LINKED) CUNIT)) src/make/libraries.sh

# Changes only with the compilers or their flags, and then rebuilds everything.
SETTINGS := $(call quote,$(COMPILE) $(LOADED_CFLAGS) | $(COMPILE_CUDA) | $(LINK) $(LIBS))
.PHONY: always
$(BUILD)/settings: always
	@mkdir -p $(@D)
	@echo $(SETTINGS) | cmp -s - $@ || { $(CHECK_LIBRARIES) program && echo $(SETTINGS) >$@; }

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

run: $(PRODUCTS)
	jobs/mpirun.sh 2 $< matmul inputs/a.h5 inputs/b.h5 --check

info:
	@echo "C:     $(CC) $(CFLAGS)"
	@echo "CUDA:  $(if $(NVCC),$(NVCC) for $(CUDA_ARCHS),none (CPU-only))"
	@$(foreach l,$(LINKED),echo "$l: $(or $($l_PACKAGE),not in pkg-config): $($l_LIBS)";)
	@$(foreach l,$(LOADED),echo "$l: $(if $($l_SONAME),loaded on first use: $($l_SONAME),not found)";)

clean:
	rm -rf $(BUILD)

# ---- Installing

headers:
	src/make/headers.sh

# `make install` alone takes a build that is newer than the sources as it is. Under sudo the modules
# and variables of that build are gone, and building again would give another program, or none.
is_current = $(shell [ -e $1 ] && [ -z "$$(find src io cuda -type f -newer $1)" ] && echo $1)
ifeq ($(MAKECMDGOALS),install)
install: $(if $(filter-out $(foreach p,$(PRODUCTS),$(call is_current,$p)),$(PRODUCTS)),all)
else
install: all
endif
install uninstall:
	@$(call pass,BUILD PREFIX DESTDIR VERSION) src/make/install.sh $@

VERSION = $(shell sed -n 's/^.define TS_VERSION "\(.*\)"/\1/p' src/include/tessera.h)
dist:
	@mkdir -p $(BUILD)
	@$(CHECK_LIBRARIES) program
	@src/make/dist.sh $(BUILD)/tessera-$(VERSION).tar.gz $(COMPILE)

-include tests/tests.mk

endif
