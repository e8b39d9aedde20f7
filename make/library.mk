PREFIX ?= /usr/local

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SONAME := libxamq.so.$(firstword $(subst ., ,$(VERSION)))
LIB_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target)/$(PROFILE))
# The system libraries that the Rust standard library requires when a program links libxamq.a.
STATIC_LIBS := -lpthread -ldl -lm

# The compiler and linker flags for the project's own C programs.
C_WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Werror
C_BUILD = $(CC) -std=c99 -D_GNU_SOURCE $(C_WARNINGS) -g -Iinclude
C_LINK := -L$(LIB_DIR) -lxamq -Wl,-rpath,$(LIB_DIR)

.PHONY: lib header install
all: lib

lib:
	$(CARGO) build --locked --all-features $(if $(filter release,$(PROFILE)),--release)
	ln -sf libxamq.so $(LIB_DIR)/$(SONAME)

header:
	XAMQ_WRITE_HEADER=1 $(CARGO) test --locked --all-features --test c

INSTALL_ROOT = $(DESTDIR)$(abspath $(PREFIX))
EXPAND_TEMPLATE = sed -e 's/@VERSION@/$(VERSION)/' -e 's/@SONAME@/$(SONAME)/' -e 's/@STATIC_LIBS@/$(STATIC_LIBS)/'

install: lib
	install -D -m 755 $(LIB_DIR)/xamq $(INSTALL_ROOT)/bin/xamq
	install -D -m 644 include/xamq.h $(INSTALL_ROOT)/include/xamq.h
	install -D -m 644 $(LIB_DIR)/libxamq.a $(INSTALL_ROOT)/lib/libxamq.a
	install -m 755 $(LIB_DIR)/libxamq.so $(INSTALL_ROOT)/lib/libxamq.so.$(VERSION)
	ln -sf libxamq.so.$(VERSION) $(INSTALL_ROOT)/lib/$(SONAME)
	ln -sf $(SONAME) $(INSTALL_ROOT)/lib/libxamq.so
	install -d $(INSTALL_ROOT)/lib/pkgconfig $(INSTALL_ROOT)/lib/cmake/xamq
	$(EXPAND_TEMPLATE) -e 's|@PREFIX@|$(abspath $(PREFIX))|' packaging/xamq.pc.in \
		> $(INSTALL_ROOT)/lib/pkgconfig/xamq.pc
	for name in xamq-config xamq-config-version; do \
		$(EXPAND_TEMPLATE) packaging/$$name.cmake.in > $(INSTALL_ROOT)/lib/cmake/xamq/$$name.cmake || exit; \
	done
