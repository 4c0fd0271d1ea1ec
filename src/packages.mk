# What the build needs, as HEADER:DEBIAN:FEDORA. Commas separate the places that a header may be in.
LIBRARIES := \
	elfutils/libdw.h:libdw-dev:elfutils-devel \
	libelf.h:libelf-dev:elfutils-libelf-devel \
	libunwind.h:libunwind-dev:libunwind-devel \
	perfmon/pfmlib.h:libpfm4-dev:libpfm-devel \
	zlib.h:zlib1g-dev:zlib-devel \
	libdeflate.h:libdeflate-dev:libdeflate-devel \
	lzma.h:liblzma-dev:xz-devel \
	zstd.h:libzstd-dev:libzstd-devel \
	jansson.h:libjansson-dev:jansson-devel \
	libiberty/demangle.h,demangle.h:libiberty-dev:binutils-devel \
	capstone/capstone.h:libcapstone-dev:capstone-devel \
	lmdb.h:liblmdb-dev:lmdb-devel \
	openssl/evp.h:libssl-dev:openssl-devel

# The Debian packages to build and use ptk; --simulate needs Valgrind.
BUILD_PACKAGES = gcc libc6-dev libc6-dbg valgrind \
	$(foreach library,$(LIBRARIES),$(word 2,$(subst :, ,$(library))))

# Each part of the tests adds what it needs to SETUP_PACKAGES (for `make check`) or CI_PACKAGES (for
# linters, other toolchains and the guest).
SETUP_PACKAGES += $(BUILD_PACKAGES) g++

AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

# $(call install_missing,PACKAGES) leaves the machine alone when it has them all.
install_missing = missing=; for package in $(sort $(1)); do \
		dpkg-query -W -f '$${db:Status-Status}\n' $$package 2>/dev/null | grep -qx installed || \
			missing="$$missing $$package"; \
	done; \
	[ -z "$$missing" ] || { $(AS_ROOT) apt-get update && $(AS_ROOT) env \
		DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $$missing; }

.PHONY: setup-build setup setup-ci
setup-build setup:
	@command -v apt-get >/dev/null || { \
		echo "make $@ needs apt-get; plain 'make' names the packages to install" >&2; exit 1; }
	@$(call install_missing,$(if $(filter setup,$@),$(SETUP_PACKAGES),$(BUILD_PACKAGES)))

setup-ci:
	@$(call install_missing,$(SETUP_PACKAGES) $(CI_PACKAGES))

# With `make -j setup demo`, nothing compiles before the packages are in. Without a compiler to
# ask, a header counts as present if it is in the usual place.
$(BUILD)/packages.ok: src/packages.mk src/requirements.sh $(wildcard src/*/*.mk) | \
		$(filter setup-build setup setup-ci,$(MAKECMDGOALS))
	@sh src/requirements.sh $(CC) $(CPPFLAGS)
	@if command -v $(firstword $(CC)) >/dev/null; then \
		debian=; has() { $(CC) $(CPPFLAGS) -M -include $$1 -x c /dev/null >/dev/null 2>&1; }; \
	else \
		debian=' $(if $(findstring clang,$(CC)),clang,gcc)'; \
		has() { [ -e /usr/include/$$1 ] || [ -e /usr/include/$$(uname -m)-linux-gnu/$$1 ]; }; \
	fi; \
	fedora=$$debian; for library in stdio.h:libc6-dev:glibc-devel $(LIBRARIES); do \
		names=$${library#*:}; \
		for header in $$(echo $${library%%:*} | tr , ' '); do has $$header && continue 2; done; \
		debian="$$debian $${names%:*}"; fedora="$$fedora $${names#*:}"; \
	done; \
	[ -z "$$debian" ] || { \
		echo "Some packages are missing. Run 'make setup', or install them yourself:"; \
		echo "  Debian: apt-get install$$debian"; \
		echo "  Fedora: dnf install$$fedora"; \
		echo "  RHEL:   the same, with the CRB and EPEL repositories enabled"; exit 1; } >&2
	@mkdir -p $(@D) && touch $@
