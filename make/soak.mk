# Long runs of the simulation and durability tests. Each variable below can be overridden on the
# command line; `make soak-crashes SEED=n CYCLES=1` replays the seed n.
SEED ?= 0
CYCLES ?= 1000000
KILLS ?= 1000
POWER_CUTS ?= 10000
FUZZ_ROUNDS ?= 10000
SCHEDULES ?= 50000

SOAK_TEST = $(CARGO) test --locked --release --no-default-features --test

.PHONY: soak-crashes soak-kills soak-threads soak-corruption fixture
soak: soak-crashes soak-kills soak-threads soak-corruption

soak-crashes:
	XAMQ_SEED=$(SEED) XAMQ_CYCLES=$(CYCLES) $(SOAK_TEST) simulation -- --nocapture every_recovery

soak-kills:
	XAMQ_KILLS=$(KILLS) $(SOAK_TEST) durability -- --nocapture kills::

soak-threads:
	XAMQ_POWER_CUTS=$(POWER_CUTS) XAMQ_SCHEDULES=$(SCHEDULES) \
		$(SOAK_TEST) simulation -- --nocapture threads:: group_commit::

soak-corruption:
	XAMQ_FLIP_EVERY=1 XAMQ_FUZZ_ROUNDS=$(FUZZ_ROUNDS) $(SOAK_TEST) simulation -- corruption:: fuzz::

# Writes a store in the current format to tests/durability/fixtures/$(NAME).
fixture:
	XAMQ_FIXTURE=tests/durability/fixtures/$(or $(NAME),$(error NAME must name the fixture directory (such as format-2))) \
		$(CARGO) test --locked --all-features --test durability this_version
