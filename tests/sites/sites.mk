# The tests as at other sites: with MPICH, and on aarch64. Each has a CPU-only build of its own.

.PHONY: test-mpich test-aarch64

# Open MPI may be the default, so the tests get a path on which MPICH's programs come first.
WITH_MPICH := $(abspath $(BUILD))/mpich
$(WITH_MPICH)/bin/%: tests/sites/sites.mk
	@command -v $*.mpich >/dev/null || { echo "error: MPICH is missing; run 'make setup test-mpich'" >&2; exit 1; }
	@mkdir -p $(@D)
	@printf '#!/bin/sh\nLD_PRELOAD=$(WITH_MPICH)/yield.so exec $*.mpich "$$@"\n' >$@ && chmod +x $@

$(WITH_MPICH)/yield.so: tests/sites/yield.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE:-fopenmp=) $(WARNINGS) -O2 -shared -o $@ $< -ldl

test-mpich: $(addprefix $(WITH_MPICH)/,bin/mpirun bin/mpicc yield.so)
	PATH="$(WITH_MPICH)/bin:$$PATH" $(MAKE) --no-print-directory BUILD=$(BUILD)/mpich NVCC= test

SYSROOT := $(abspath $(BUILD))/aarch64/root
EMULATOR := qemu-aarch64 -L $(SYSROOT)
$(SYSROOT):
	src/make/sysroot.sh arm64 $@

test-aarch64: $(BUILD)/tessera | $(SYSROOT)
	PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig PKG_CONFIG_PATH= \
		$(MAKE) --no-print-directory BUILD=$(BUILD)/aarch64 NVCC= CC='aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)' \
		$(addprefix $(BUILD)/aarch64/,tessera libtessera.so libtessera-dropin.so unit-tests)
	$(EMULATOR) $(BUILD)/aarch64/unit-tests
	TESSERA_EMULATED='$(EMULATOR) $(abspath $(BUILD))/aarch64/tessera' $(PYTEST) tests/sites/emulated.py $(PYTEST_FLAGS)
