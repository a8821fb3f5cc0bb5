.PHONY: test-kernels test-kernels-quick kernel-packages

# The suites under QEMU, on every guest or on those that GUESTS names.
test-kernels: kernel-packages
	$(GO) run -trimpath ./test/kernels $(GUESTS)

# The subset for CI.
test-kernels-quick: kernel-packages
	$(GO) run -trimpath ./test/kernels -quick 6.1-amd64

kernel-packages:
	scripts/install-packages test/kernels/packages.txt
