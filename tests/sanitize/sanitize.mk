# The suite under compute-sanitizer; and the suite and the fuzzers under AddressSanitizer and UBSan,
# each with a CPU-only build of its own.

.PHONY: test-memcheck test-racecheck test-sanitized fuzz
test-memcheck test-racecheck: test-%: $(TEST_PROGRAMS)
	TESSERA_BUILD=$(abspath $(BUILD)) $(call pass,PYTHON) tests/sanitize/gpu.sh $* $(PYTEST_FLAGS)

SANITIZERS := -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined,float-cast-overflow \
	-fno-sanitize-recover=all
# A test may expect a failure, so a report gets an exit code that Tessera never has.
# The scaling model loads the library into a Python that did not start with the sanitizer.
SANITIZER_OPTIONS := ASAN_OPTIONS=exitcode=99:allocator_may_return_null=1:verify_asan_link_order=0:suppressions=$(CURDIR)/tests/sanitize/address.supp \
	UBSAN_OPTIONS=exitcode=99:print_stacktrace=1 \
	LSAN_OPTIONS=suppressions=$(CURDIR)/tests/sanitize/leaks.supp:print_suppressions=0
FUZZ_PARSERS ?= options operand slice expression table npy mtx stack scores fasta zarr npz netcdf matlab gadget
FUZZ_SECONDS ?= 60
FUZZ_CC ?= clang
LEAKS := $(BUILD)/obj/tests/sanitize/leaks.c.o

test-sanitized:
	$(SANITIZER_OPTIONS) $(MAKE) --no-print-directory BUILD=$(BUILD)/sanitize NVCC= SANITIZED=1 \
		CFLAGS='$(SANITIZERS)' PYTEST_FLAGS="-m 'not large' $(PYTEST_FLAGS)" test

ifdef SANITIZED
$(TEST_PROGRAMS): $(LEAKS)
endif

fuzz:
	$(SANITIZER_OPTIONS) $(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz NVCC= CC=$(FUZZ_CC) FUZZED=1 \
		CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link' $(FUZZ_PARSERS:%=fuzz-%)

# The commands' descriptors bring in the whole program, but no kernel or pattern runs.
ifdef FUZZED
$(patsubst %,$(BUILD)/obj/%.o,$(wildcard src/*/cpu/*.c src/patterns/*.c)): private override CFLAGS := -O0
endif

$(BUILD)/fuzzer: $(BUILD)/obj/tests/sanitize/fuzz.c.o $(LEAKS) $(OBJECTS)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS) $(LDLIBS)

$(BUILD)/corpus/words: tests/sanitize/seeds.py
	$(PYTHON) $< $(@D)

# The corpus grows from run to run. A failing input is left as $(BUILD)/PARSER-crash-HASH.
fuzz-%: $(BUILD)/fuzzer $(BUILD)/corpus/words
	FUZZ_PARSER=$* TESSERA_SCRATCH=$(BUILD) $< $(BUILD)/corpus/$* -dict=$(BUILD)/corpus/words \
		-max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=64 -close_fd_mask=2 \
		-verbosity=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix=$(BUILD)/$*-
