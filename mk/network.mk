# Outside the tree, and installed once.
VERDACCIO_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/lena-exec-test-verdaccio
VERDACCIO = $(VERDACCIO_DIR)/node_modules/.bin/verdaccio

.PHONY: bench-network race-network test-registry

# Throughput, time per connection and memory, each against a direct run.
bench-network: packages $(VERDACCIO)
	LENA_TEST_VERDACCIO=$(VERDACCIO) CGO_ENABLED=0 $(GO) test -trimpath -tags bench -count=1 -v -run '^TestBenchmark' ./test/network

# npm publishes to and installs from a real registry, with a placeholder for its token.
test-registry: packages $(VERDACCIO)
	LENA_TEST_VERDACCIO=$(VERDACCIO) CI=1 CGO_ENABLED=0 $(GO) test -trimpath -tags registry -count=1 -run '^TestRegistry' ./test/network ./internal/pipeline/packages

$(VERDACCIO):
	npm install --prefix $(VERDACCIO_DIR) --no-audit --no-fund --ignore-scripts verdaccio@6

# The address-swapping race at its full count.
race-network: packages
	NETWORK_TRIES=100000 CGO_ENABLED=0 $(GO) test -trimpath -count=1 -v -run '^TestSwapping' ./test/network
