# make install, uninstall, dist and deb.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/ptk
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions
# The programs print their own manual pages, so a cross build names the folder of native ones.
NATIVE_BIN ?= $(BIN)
DISTDIR ?= build

SETUP_PACKAGES += dpkg-dev
CI_PACKAGES += bash-completion zsh groff-base mandoc

# The date in pages and archives: that of the last commit, which a tarball's files carry.
SOURCE_DATE_EPOCH ?= $(shell [ -e .git ] && git log -1 --format=%ct 2>/dev/null || \
	stat -c %Y GNUmakefile)
DOCUMENTS = README.md LICENSE $(wildcard docs/*.md docs/images/* samples/continuous/*)

# $(call staged,FOLDER,FILES) gives their places under DESTDIR, quoted for the shell.
staged = $(foreach file,$(2),'$(DESTDIR)$(1)/$(file)')

INSTALLED_PAGES = $(call staged,$(MANDIR)/man1,ptk.1 tdb.1 $(COMMANDS:%=ptk-%.1))

.PHONY: install install-programs install-library install-manual uninstall dist deb
install: install-programs install-library install-manual

install-programs: all
	$(call show,INSTALL,$(DESTDIR)$(BINDIR))
	install -D -m 755 -t '$(DESTDIR)$(BINDIR)' $(BIN)/ptk $(BIN)/tdb
	install -D -m 644 src/install/bash-completion.sh $(call staged,$(BASHDIR),ptk)
	install -D -m 644 src/install/completion.zsh $(call staged,$(ZSHDIR),_ptk)

# Outside /usr/lib, programs are told where the library is, so they run without ldconfig.
install-library: all
	$(call show,INSTALL,$(DESTDIR)$(LIBDIR))
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)' src/include/ptk.h
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(LIBPTK)
	install -m 755 $(LIB)/$(SONAME) '$(DESTDIR)$(LIBDIR)'
	ln -sf $(SONAME) $(call staged,$(LIBDIR),libptk.so)
	install -D -m 644 /dev/null $(call staged,$(LIBDIR),pkgconfig/ptk.pc)
	$(call pkg_config_file,$(PREFIX),$(LIBDIR),$(INCLUDEDIR),$(if \
		$(filter /usr/lib%,$(LIBDIR)),,$(RPATH_FLAG))) >$(call staged,$(LIBDIR),pkgconfig/ptk.pc)

install-manual: all
	$(call show,INSTALL,$(DESTDIR)$(MANDIR))
	install -d '$(DESTDIR)$(MANDIR)/man1'
	export SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH); for name in '' $(COMMANDS); do \
		$(NATIVE_BIN)/ptk --manual $$name >'$(DESTDIR)$(MANDIR)'/man1/ptk$${name:+-$$name}.1 || exit; \
	done
	help=$$($(NATIVE_BIN)/tdb --help) && { \
		date -u -d @$(SOURCE_DATE_EPOCH) '+.TH TDB 1 %F "ptk $(VERSION)" "ptk manual"' && \
		printf '%s\n' "$$help" | sed -E -f src/install/tdb-manual.sed; \
	} >$(call staged,$(MANDIR)/man1,tdb.1)
	chmod 644 $(INSTALLED_PAGES)
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)' README.md LICENSE
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)/docs' docs/*.md
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)/docs/images' docs/images/*
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)/samples/continuous' samples/continuous/*

uninstall:
	$(call show,REMOVE,ptk from $(DESTDIR)$(PREFIX))
	$(RM) $(call staged,$(BINDIR),ptk tdb) $(call staged,$(INCLUDEDIR),ptk.h) \
		$(call staged,$(LIBDIR),libptk.a libptk.so $(SONAME) pkgconfig/ptk.pc) \
		$(call staged,$(BASHDIR),ptk) $(call staged,$(ZSHDIR),_ptk) \
		$(INSTALLED_PAGES) $(call staged,$(DOCDIR),$(DOCUMENTS))
	for folder in $(call staged,$(DOCDIR),docs/images docs samples/continuous samples) \
		'$(DESTDIR)$(DOCDIR)'; do \
		[ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder" || exit; \
	done

DIST_FILES := GNUmakefile README.md LICENSE src pmu unwind export samples tests docs \
	.ci .clang-format .clang-tidy .flake8 .gitignore

dist:
	@mkdir -p '$(DISTDIR)'
	tar -czf '$(DISTDIR)/ptk-$(VERSION).tar.gz' --transform 's,^,ptk-$(VERSION)/,S' \
		--exclude __pycache__ --exclude node_modules --exclude-backups --sort name \
		--owner 0 --group 0 --numeric-owner --mode a+rX,go-w --mtime @$(SOURCE_DATE_EPOCH) \
		$(DIST_FILES)
	@echo 'The tarball is $(DISTDIR)/ptk-$(VERSION).tar.gz'

DEB_STAGE = $(abspath $(DISTDIR))/deb

deb: all
	@command -v dpkg-shlibdeps >/dev/null || { \
		echo "make deb needs Debian's package dpkg-dev: run 'make setup'." >&2; exit 1; }
	$(RM) -r '$(DEB_STAGE)'
	$(MAKE) -o all install DESTDIR='$(DEB_STAGE)/debian/ptk' PREFIX=/usr \
		LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH) \
		ZSHDIR=/usr/share/zsh/vendor-completions
	SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) sh src/install/deb.sh '$(DEB_STAGE)' $(VERSION)
	$(RM) -r '$(DEB_STAGE)'
