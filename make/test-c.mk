C_TESTS := $(abspath target/c-tests)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
POSIX_PROGRAM = -DVERSION='"$(VERSION)"' tests/c/posix/program.c
RELEASE := tests/c/release_1_0
C_BUILD_RELEASE = $(subst -Iinclude,-I$(RELEASE),$(C_BUILD))
POSIX_CALLER := $(C_TESTS)/posix_caller
STATIC_LINK = $(LIB_DIR)/libxamq.a $(STATIC_LIBS) -Wl,--strip-debug
LINK_AND_RUN := -o $(C_TESTS)/posix && $(C_TESTS)/posix
LIST_EXPORTED_SYMBOLS = nm -D --defined-only $(LIB_DIR)/libxamq.so | awk '$$3 !~ /^(Java|JNI)_/ { print $$3 }' | LC_ALL=C sort
# Non-empty if the conditions hold under which build.rs exports `mq_send`.
EXPORTS_MQ_SEND = $(wildcard $(addsuffix /../bin/rust-lld, \
	$(filter %/x86_64-unknown-linux-gnu/lib,$(shell rustc --print target-libdir))))
SKIP_MQ_SEND = $(if $(EXPORTS_MQ_SEND),,@echo "skipped: the exported mq_send needs rust-lld on x86-64 with glibc")

.PHONY: test-c test-c-api test-c-switch test-c-posix test-c-symbols test-c-release
.PHONY: test-c-valgrind c-test-directory
test-suites: test-c
test-c: test-c-api test-c-switch test-c-posix test-c-symbols test-c-release
soak: test-c-valgrind

c-test-directory: lib
	rm -rf $(C_TESTS)
	mkdir -p $(C_TESTS)

# `make test-c-api ONLY=fork` runs the tests whose names contain "fork".
test-c-api: c-test-directory
	$(C_BUILD) $(SANITIZE) tests/c/api/*.c -o $(C_TESTS)/api $(C_LINK) -pthread
	$(C_TESTS)/api $(C_TESTS)/api-stores $(ONLY)

test-c-switch: c-test-directory
	$(C_BUILD) $(SANITIZE) tests/c/switch/driver.c -o $(C_TESTS)/driver -pthread -ldl
	$(C_TESTS)/driver $(LIB_DIR)/libxamq.so $(C_TESTS)/switch-store

# Unlike the sanitizers, Valgrind also checks the library's own reads and writes.
test-c-valgrind: c-test-directory
	@command -v valgrind > /dev/null || { echo "Valgrind is missing: sudo apt-get install valgrind"; exit 1; }
	$(C_BUILD) tests/c/api/*.c -o $(C_TESTS)/api-plain $(C_LINK) -pthread
	valgrind -q --error-exitcode=1 --fair-sched=yes $(C_TESTS)/api-plain $(C_TESTS)/valgrind-stores $(ONLY)

# Links xamq and a caller of POSIX's mq_send in all four shared and static combinations, one of them
# as C++. The last case includes both headers in one file.
test-c-posix: c-test-directory
	$(C_BUILD) -fPIC -c tests/c/posix/posix_caller.c -o $(POSIX_CALLER).o
	$(CC) -shared $(POSIX_CALLER).o -o $(POSIX_CALLER).so -lrt
	$(SKIP_MQ_SEND)
	$(C_BUILD) $(if $(EXPORTS_MQ_SEND),-DLIBRARY='"$(SONAME)"') $(POSIX_PROGRAM) $(C_LINK) $(POSIX_CALLER).so -ldl $(LINK_AND_RUN)
	$(CXX) -std=c++11 $(C_WARNINGS) -Iinclude $(POSIX_PROGRAM) $(POSIX_CALLER).o -Wl,-lrt,-lc $(C_LINK) $(LINK_AND_RUN)
	$(C_BUILD) $(POSIX_PROGRAM) $(POSIX_CALLER).so $(STATIC_LINK) $(LINK_AND_RUN)
	$(C_BUILD) $(POSIX_PROGRAM) $(POSIX_CALLER).o $(STATIC_LINK) -lrt $(LINK_AND_RUN)
	$(C_BUILD) -DXAMQ_NO_MQ_SEND -c tests/c/posix/posix_caller.c -o $(POSIX_CALLER).o
	$(C_BUILD) $(POSIX_PROGRAM) $(POSIX_CALLER).o $(C_LINK) -lrt $(LINK_AND_RUN)

# The ABI is backward compatible: add each new symbol to symbols.txt, and never remove a symbol.
test-c-symbols: lib
	$(SKIP_MQ_SEND)
	$(LIST_EXPORTED_SYMBOLS) | diff $(if $(EXPORTS_MQ_SEND),,-I '^mq_send@') tests/c/symbols.txt -
	readelf -d $(LIB_DIR)/libxamq.so | grep -F 'soname: [$(SONAME)]'

# Binary and source compatibility with release 1.0.0. `$(RELEASE)/xamq.h` is that release's header.
test-c-release: c-test-directory
	awk -f $(RELEASE)/declarations.awk $(RELEASE)/xamq.h > $(C_TESTS)/declarations.c
	$(C_BUILD) -std=c11 -fsyntax-only $(C_TESTS)/declarations.c
	$(C_BUILD_RELEASE) $(RELEASE)/layout.c -o $(C_TESTS)/layout-released
	$(C_BUILD) $(RELEASE)/layout.c -o $(C_TESTS)/layout-current
	$(C_TESTS)/layout-released > $(C_TESTS)/layout.txt
	$(C_TESTS)/layout-current | diff $(C_TESTS)/layout.txt -
	$(C_BUILD_RELEASE) $(SANITIZE) $(RELEASE)/program.c -o $(C_TESTS)/program-released $(C_LINK)
	$(C_TESTS)/program-released $(C_TESTS)/released-store
	$(C_BUILD) $(SANITIZE) $(RELEASE)/program.c -o $(C_TESTS)/program-current $(C_LINK)
	$(C_TESTS)/program-current $(C_TESTS)/current-store
