# Tests, lint, benchmarks and the bundle. Included by the Makefile.

UNIT_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(wildcard tests/unit/*.c))
TEST_PROGRAMS := $(BUILD)/tessera $(BUILD)/tessera-faulty $(BUILD)/unit-tests
PEERS := $(patsubst tests/bench/%.c,$(BUILD)/peer-%,$(wildcard tests/bench/*.c))
ifneq ($(NVCC),)
PEERS += $(patsubst tests/bench/%.cu,$(BUILD)/peer-%,$(wildcard tests/bench/*.cu))
endif
ifeq ($(SCALAPACK_PACKAGE),)
PEERS := $(filter-out $(BUILD)/peer-scalapack,$(PEERS))
endif
# hypre has no pkg-config file, so it counts as installed where its header is.
HYPRE_CFLAGS ?= -I/usr/include/hypre
HYPRE_LIBS ?= -lHYPRE
HYPRE_INCLUDES := $(patsubst -I%,-isystem %,$(HYPRE_CFLAGS))
ifeq ($(wildcard $(patsubst -I%,%/HYPRE_struct_ls.h,$(filter -I%,$(HYPRE_CFLAGS)))),)
PEERS := $(filter-out $(BUILD)/peer-hypre%,$(PEERS))
UNBUILDABLE := tests/bench/hypre.c tests/bench/hypre_pores.c
endif
# So do edlib and WFA2.
WFA_INCLUDES := -isystem /usr/include/wfa2lib
ifneq ($(words $(wildcard /usr/include/edlib.h /usr/include/wfa2lib)),2)
PEERS := $(filter-out $(BUILD)/peer-edlib $(BUILD)/peer-wfa,$(PEERS))
UNBUILDABLE += tests/bench/edlib.c tests/bench/wfa.c
endif
# NPP comes with a whole toolkit, and not with NVIDIA's wheels.
ifeq ($(wildcard $(CUDA_ROOT)/include/npp.h),)
PEERS := $(filter-out $(BUILD)/peer-npp,$(PEERS))
UNBUILDABLE += tests/bench/npp.cu
endif
# The tests start Python hundreds of times, and .venv has no bytecode. So it is kept in the build's
# folder, even where the environment says to write none.
BYTECODE := PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=$(abspath $(BUILD))/bytecode
PYTEST = TESSERA_BUILD=$(abspath $(BUILD)) $(BYTECODE) $(PYTHON) -m pytest -q

$(UNIT_OBJECTS): private CPPFLAGS += $(CUNIT_CFLAGS)
$(UNIT_OBJECTS): | $(BUILD)/has-cunit

$(BUILD)/has-cunit: private CPPFLAGS += $(CUNIT_CFLAGS)
$(BUILD)/has-cunit: | $(BUILD)/settings
	@$(CHECK_LIBRARIES) tests && touch $@

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(OBJECTS)
	$(LINK) -o $@ $^ $(CUDA_LIBS) $(CUNIT_LIBS) $(LIBS) $(LDLIBS)

# The program, with a layer around its device that injects faults.
FAULT_SOURCES := $(wildcard tests/support/*.c)
$(BUILD)/tessera-faulty: $(BUILD)/obj/faulty.o
	$(LINK) -o $@ $^ $(CUDA_LIBS) $(LIBS) $(LDLIBS)

# Linked apart, so that the allocations of CUDA's static runtime are not wrapped.
WRAPPED := ts_device_open ts_process_start ts_aligner_run ts_channel_post malloc calloc reallocarray \
	ts_output_sync ts_cuda_backend access fcntl fstatfs
$(BUILD)/obj/faulty.o: $(BUILD)/obj/src/app/main.c.o $(FAULT_SOURCES:%=$(BUILD)/obj/%.o) $(OBJECTS)
	$(CC) -r -nostdlib $(WRAPPED:%=-Wl,--wrap=%) -o $@ $^

$(BUILD)/obj/tests/bench/hypre.c.o $(BUILD)/obj/tests/bench/hypre_pores.c.o: private INCLUDES += $(HYPRE_INCLUDES)
$(BUILD)/peer-hypre $(BUILD)/peer-hypre_pores: private LDLIBS += $(HYPRE_LIBS)
$(BUILD)/obj/tests/bench/wfa.c.o: private INCLUDES += $(WFA_INCLUDES)
$(BUILD)/peer-wfa: private LDLIBS += -lwfa2
$(BUILD)/peer-edlib: private LDLIBS += -ledlib
$(BUILD)/peer-npp: private LDLIBS += -lnppif -lnppc
$(BUILD)/peer-scalapack: private LDLIBS += $(SCALAPACK_LIBS)
$(BUILD)/peer-%: $(BUILD)/obj/tests/bench/%.c.o
	$(LINK) -o $@ $^ $(LDLIBS) $(MPI_LIBS) $(BLAS_LIBS) -lm

# NVIDIA's wheels have only the name with a version, and a distribution's toolkit has no CUDA_LIB.
CUBLAS := $(notdir $(firstword $(wildcard $(CUDA_LIB)/libcublas.so*) libcublas.so))
$(BUILD)/peer-%: $(BUILD)/obj/tests/bench/%.cu.o
	$(LINK) -o $@ $^ $(CUDA_LIBS) $(LDLIBS) -l:$(CUBLAS) -lm

test: $(TEST_PROGRAMS) $(PRODUCTS)
	$(BUILD)/unit-tests
	$(PYTEST) -n auto --maxprocesses 8 --dist worksteal tests $(PYTEST_FLAGS)

include tests/sanitize/sanitize.mk

include tests/sites/sites.mk

# As with `make setup`, a second make looks for the libraries once they are installed.
.PHONY: slurm-suite
test-slurm:
	src/make/setup.sh test-slurm
	$(MAKE) --no-print-directory slurm-suite

slurm-suite: all
	$(PYTEST) tests/slurm $(PYTEST_FLAGS)

LIBRARIES := $(BUILD)/libtessera.so $(BUILD)/libtessera-dropin.so
bench: $(BUILD)/tessera $(LIBRARIES) $(PEERS)
	$(PYTHON) tests/bench/bench.py $(BUILD) $(BENCH_FLAGS)

# hypre and the solvers that it links would add 8 MB to a bundle.
bundle: $(TEST_PROGRAMS) $(LIBRARIES) $(filter-out $(BUILD)/peer-hypre%,$(PEERS))
	tests/tools/bundle.sh $(BUILD)/bundle $^

ALL_C := $(shell find src io cuda tests docs -name '*.c')
LINTED_C := $(filter-out $(UNBUILDABLE),$(ALL_C))
ALL_CUDA := $(shell find cuda tests -name '*.cu')
FORMATTED := $(ALL_C) $(ALL_CUDA) $(shell find src io cuda tests -name '*.h' -o -name '*.cuh')
TOOL = $(firstword $(wildcard $(VENV)/bin/$1) $1)

# At its default depth the analyzer takes five times as long, most of it in the kernels' loops.
ANALYZER := -Xclang -analyzer-config -Xclang max-nodes=20000
# Two more names of bugprone-reserved-identifier, the slowest check, which would run three times.
ALIASES := -cert-dcl37-c,-cert-dcl51-cpp

# TESTED_STRICTLY=1 says that `make test` has just compiled its C with -Werror.
TESTED_C := src/app/main.c $(APP_SOURCES) $(C_SOURCES) $(DROPIN_SOURCES) $(MANUAL_SOURCES) $(wildcard tests/unit/*.c) $(FAULT_SOURCES)
COMPILED := $(filter-out $(UNBUILDABLE) $(if $(TESTED_STRICTLY),$(TESTED_C)),$(ALL_CUDA) $(ALL_C))

lint:
	$(if $(NVCC),,$(error lint compiles the CUDA code, and there is no nvcc; run 'make setup lint'))
	$(call TOOL,clang-format) --dry-run --Werror $(FORMATTED)
	$(PYTHON) tests/tools/layers.py
	shellcheck .ci/run jobs/*.sh jobs/*.slurm src/make/*.sh tests/*/*.sh
	$(PYTHON) -m ruff check tests analysis
	$(PYTHON) -m ruff format --check tests analysis
	$(PYTHON) -m mypy --config-file tests/pyproject.toml tests/bench tests/sanitize tests/tools \
		analysis/tessera analysis/tessera_analysis
	$(MAKE) --no-print-directory -s -j$(shell nproc) BUILD=$(BUILD)/lint CFLAGS='-O2 -Werror' \
		CUDA_ARCHS=$(lastword $(CUDA_ARCHS)) NVCCFLAGS='-Werror all-warnings -Xcompiler -Werror' \
		$(patsubst %,$(BUILD)/lint/obj/%.o,$(COMPILED))
	printf '%s\n' $(LINTED_C) | xargs -P $(shell nproc) -I FILE clang-tidy --quiet --checks=$(ALIASES) FILE -- \
		$(LANGUAGE) $(INCLUDES) $(LIBRARY_CFLAGS) $(LOADED_CFLAGS) $(CUNIT_CFLAGS) $(HYPRE_INCLUDES) \
		$(WFA_INCLUDES) -fno-caret-diagnostics $(ANALYZER)

format:
	$(call TOOL,clang-format) -i $(FORMATTED)
	$(PYTHON) -m ruff check --select I --fix tests analysis
	$(PYTHON) -m ruff format tests analysis
