# `make bench` runs every tests/bench/bench_NAME.py; BENCH='record waits' picks some.
BENCH_PROGRAMS := $(addprefix $(BUILD)/tests/bench/,timed floor wakeups replay)
TEST_PROGRAMS += $(BENCH_PROGRAMS)

$(BENCH_PROGRAMS): %: %.o $(BUILD)/libcore.a
	$(call link,$(CORE_LIBS))

.PHONY: bench
bench: test-programs
	@PTK_BIN=$(abspath $(BIN)) PTK_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/bench/run.py $(BENCH)
