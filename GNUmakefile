# make            build ./ptk and ./tdb (V=1 prints whole commands)
# make setup      install the Debian packages that the build and the tests need
# make demo       profile ./tdb check
# make check      run the tests (TESTS='-k NAME' picks some; SANITIZE=1 adds ASan and UBSan)
# make install    install under PREFIX (also: uninstall, dist, deb)
# make lint       run every linter
# make bench      compare ptk with its peers

VERSION := 0.1.0

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3

# BUILD holds objects and BIN the programs, so that variants can stand side by side.
ifdef SANITIZE
BUILD ?= build/sanitize
BIN ?= $(BUILD)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
endif
BUILD ?= build/release
BIN ?= .

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes $(if $(WERROR),-Werror)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DPTK_VERSION='"$(VERSION)"' -Isrc -Isrc/include -I.
ALL_CFLAGS = $(LANGUAGE) $(WARNINGS) -pthread -fPIC -fvisibility=hidden $(SANITIZERS) \
	$(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--as-needed $(SANITIZERS) $(LDFLAGS)

# Commands are printed only with V=1. Otherwise $(call show,ACTION[,FILE]) prints one short line,
# about the target unless FILE is given, and `make -s` prints nothing.
ifneq ($(V),1)
.SILENT:
ifeq ($(findstring s,$(firstword -$(MAKEFLAGS))),)
show = printf '  %-7s %s\n' $(1) '$(or $(2),$@)'
endif
endif

# $(call link,LIBRARIES) is the recipe of a program.
define link
$(call show,LINK)
$(CC) $(ALL_LDFLAGS) -o $@ $^ $(1) $(LDLIBS)
endef

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))

CORE_SOURCES := $(call sources,src/base src/model src/session pmu unwind export)
CLI_SOURCES := $(call sources,src/cli)
CORE_LIBS := -ldw -lelf -ljansson -liberty -llzma -lzstd -ldeflate -lz -lm -ldl
CLI_LIBS := -lunwind-generic -lunwind

# A command is a file in src/cli/commands; main.c receives the list.
COMMANDS := $(sort $(basename $(notdir $(wildcard src/cli/commands/*.c))))
LANGUAGE += '-DEACH_COMMAND(X)=$(patsubst %,X(%),$(COMMANDS))'

.PHONY: all clean demo
.DELETE_ON_ERROR:
MAKEFLAGS += --no-builtin-rules

all: $(BIN)/ptk

include src/packages.mk
include $(wildcard src/*/*.mk export/*.mk samples/*/*.mk tests/*.mk tests/*/*.mk)

# Here, so that every fragment has had its say.
test-programs: $(TEST_PROGRAMS)

# From the objects, since an archive would hide two functions of one name.
$(BIN)/ptk: $(call objects,$(CLI_SOURCES) $(CORE_SOURCES))
	$(call link,$(CORE_LIBS) $(CLI_LIBS))

$(BUILD)/libcore.a: $(call objects,$(CORE_SOURCES))
	$(call show,AR)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/src/cli/main.o: src/cli/commands

$(BUILD)/%.o: %.c | $(BUILD)/packages.ok
	@mkdir -p $(@D)
	$(call show,CC,$<)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

demo: all
	@printf '\n$$ %s\n' '$(BIN)/tdb init --force'
	@$(BIN)/tdb init --force
	@printf '\n$$ %s\n' '$(BIN)/ptk record -- $(BIN)/tdb check'
	@$(BIN)/ptk record -- $(BIN)/tdb check
	@printf '\nThe flame graph is %s: open it in a browser.\n' "$$PWD/profile.svg"

clean:
	$(RM) -r build ptk tdb

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
