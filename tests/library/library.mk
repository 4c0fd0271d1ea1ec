LIBRARY_TESTS := $(patsubst %,$(BUILD)/tests/library/%,counting sampling starved parts gaps)
test-programs: $(LIBRARY_TESTS)

$(LIBRARY_TESTS): %: %.o $(LIBPTK)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBPTK_LIBS) -lcmocka $(LDLIBS)
