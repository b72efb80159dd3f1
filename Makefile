MVN := mvn -B --no-transfer-progress
SCRIPTS := bin/varve bin/hide-s3-keys.sh hadoop/home/bin/hadoop .ci/run systemd/mount.varve $(wildcard scripts/* native-test/src/test/resources/ecosystem/*.sh systemd/debian/p* compute/src/main/resources/io/varve/compute/process/*.sh)
TEST_JAVA := $(if $(JAVA_HOME),$(JAVA_HOME)/bin/)java -cp 'native-test/target/test-classes:cli/target/lib/*'
# For the benchmarks; see docs/performance.md.
ONLY ?=
SHAPES ?= deployed
FILES ?= 3000
MIB ?= 1024
MIRROR_FILES ?= 1000000
PEERS ?=
ROUNDS ?= 5
# For `make simulate` and `make torture`; the seed is random unless given.
SEED ?=
RUNS ?= 100
VERBOSE ?=
FAULTS ?= 100
KINDS ?=
# For `make test-upgrade`: the commit of the last release.
RELEASE ?= b40c511
# For `make install`.
PREFIX ?= /usr/local
DESTDIR ?=

.PHONY: jars build run install deb dist test test-long test-upgrade test-systemd ecosystem lint format bench bench-mirror bench-scale simulate torture clean
.NOTPARALLEL:

jars:
	@scripts/install-missing build
	$(MVN) -q -Dmaven.test.skip -pl cli,hadoop -am package

build: jars
	@scripts/archive-classes

run:
	@scripts/install-missing build mount
	@$(MAKE) --no-print-directory build
	@scripts/demo local-cluster

install: jars
	PREFIX='$(PREFIX)' DESTDIR='$(DESTDIR)' scripts/install

deb dist: jars
	@scripts/package $@

test:
	@scripts/install-missing build mount lint test
	shellcheck $(SCRIPTS)
	scripts/as-root $(MVN) -T2 -Plint clean verify

test-long:
	@scripts/install-missing build mount test
	scripts/as-root $(MVN) -Dgroups=long -DexcludedGroups=none verify

test-upgrade:
	@scripts/install-missing build mount test
	rm -rf target/release && mkdir -p target/release
	git archive --output target/release.tar '$(RELEASE)' && tar -C target/release -xf target/release.tar
	$(MAKE) -C target/release jars
	scripts/as-root $(MVN) -Dgroups=upgrade -DexcludedGroups=none verify

test-systemd: jars
	@scripts/install-missing containers
	package=$$(scripts/package deb) && scripts/as-root env KEEP='$(KEEP)' scripts/test-systemd "$$package" && \
		scripts/as-root scripts/test-lost-site "$$package"

ecosystem:
	@scripts/install-missing build mount test ecosystem
	scripts/as-root $(MVN) -Dgroups=ecosystem -DexcludedGroups=none -Dtest='io/varve/nativetest/ecosystem/*Test' verify

lint:
	@scripts/install-missing build lint
	shellcheck $(SCRIPTS)
	$(MVN) -T2 -Plint -DskipTests clean package

format:
	$(MVN) -q spotless:apply

bench:
	@scripts/install-missing build mount test $(if $(PEERS),peers)
	$(MVN) -q -DskipTests package
	@scripts/archive-classes
	scripts/as-root $(TEST_JAVA) io.varve.nativetest.bench.Bench \
		--shapes $(SHAPES) --files $(FILES) --mib $(MIB) --rounds $(ROUNDS) \
		$(if $(PEERS),--peers '$(PEERS)') $(if $(ONLY),--only $(ONLY))

bench-mirror:
	@scripts/install-missing build mount test
	$(MVN) -q -DskipTests package
	@scripts/archive-classes
	scripts/as-root $(TEST_JAVA) io.varve.nativetest.bench.MirrorBench --files $(MIRROR_FILES) --mib $(MIB)

bench-scale:
	@scripts/install-missing build mount
	$(MVN) -q -DskipTests package
	@scripts/archive-classes
	scripts/as-root $(TEST_JAVA) @bin/jvm.options io.varve.nativetest.bench.Scale $(if $(ONLY),--only $(ONLY))

simulate:
	@scripts/install-missing build
	$(MVN) -q -DskipTests package
	@$(TEST_JAVA) @bin/jvm.options -XX:+UseSerialGC io.varve.nativetest.simulation.Simulate \
		--runs $(RUNS) $(if $(SEED),--seed $(SEED)) $(if $(VERBOSE),--verbose)

torture:
	@scripts/install-missing build mount test
	$(MVN) -q -DskipTests package
	@scripts/archive-classes
	scripts/as-root unshare --net --mount $(TEST_JAVA) -XX:TieredStopAtLevel=1 \
		io.varve.nativetest.torture.Torture --faults $(FAULTS) $(if $(SEED),--seed $(SEED)) $(if $(KINDS),--kinds $(KINDS))

clean:
	$(MVN) -q clean
