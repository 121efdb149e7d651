# Builds the references into $(BIN). They need a C compiler and the kernel's headers; ref-boost also needs C++ and
# Boost.Context, and is left out without them.

BIN = bin
CFLAGS ?= -O2
# _FORTIFY_SOURCE is turned off because it replaces printf with another function, and makes _longjmp refuse to change
# stacks. A shadow stack would refuse that too, so -fcf-protection is off as well.
FLAGS := -pipe -std=gnu11 -D_GNU_SOURCE -U_FORTIFY_SOURCE -Wall -Wextra $(CFLAGS)
FLAGS += $(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),-fcf-protection=none)
# A short loop that straddles a 32-byte line takes twice as long on some Intel cores.
FLAGS += -falign-loops=32
# Symbols are bound at start-up, as in the Rust probes, so that no timed call pays for lazy binding.
BIND_NOW = -Wl,-z,now

PROBES = coroutine exec fault file getpid memory printf setjmp signal sleep tcp uring wake yield
HARNESS = $(patsubst harness/%.c,$(BIN)/harness/%.o,$(wildcard harness/*.c))
HEADERS = $(wildcard harness/*.h)
HAVE_BOOST := $(shell echo 'int main() {}' | $(CXX) -x c++ -include boost/context/detail/fcontext.hpp - \
	$(LDFLAGS) -lboost_context -o /dev/null 2>/dev/null && echo yes)

all: $(PROBES:%=$(BIN)/ref-%) $(if $(HAVE_BOOST),$(BIN)/ref-boost)

$(BIN)/harness/%.o: harness/%.c $(HEADERS)
	@mkdir -p $(@D)
	$(CC) $(FLAGS) -c $< -o $@

$(BIN)/ref-%: %.c $(HARNESS) $(HEADERS)
	$(CC) $(FLAGS) -fno-builtin-printf -DCHILDREN='"$(BIN)/children"' $< $(HARNESS) $(BIND_NOW) $(LDFLAGS) -pthread -lm -o $@

$(BIN)/ref-boost: boost.cpp $(HARNESS) $(HEADERS)
	$(CXX) -Wall -Wextra $(CFLAGS) $< $(HARNESS) $(LDFLAGS) -lboost_context -pthread -lm -o $@

$(BIN)/ref-exec: $(BIN)/children/main $(BIN)/children/bare
$(BIN)/ref-printf: $(BIN)/children/printf

# The children ignore LDFLAGS. Dynamic linking is part of what main and printf measure, even when the references are static.
$(BIN)/children/%: children/%.c children/stamp.h harness/counter.h
	@mkdir -p $(@D)
	$(CC) $(FLAGS) -fno-builtin-printf -fno-stack-protector -s $< $(BIND_NOW) $(if $(filter bare,$*),-static -nostdlib) -o $@

clean:
	rm -rf $(BIN)

.PHONY: all clean
.SECONDARY:
