.PHONY: bench-network race-network

# Throughput, time per connection and memory, each against a direct run.
bench-network: packages
	CGO_ENABLED=0 $(GO) test -trimpath -tags bench -count=1 -v -run '^TestBenchmark$$' ./test/network

# The address-swapping race at its full count.
race-network: packages
	NETWORK_TRIES=100000 CGO_ENABLED=0 $(GO) test -trimpath -count=1 -v -run '^TestSwapping' ./test/network
