.PHONY: test-stdlib

# Go's own tests of files and processes, outside and inside the sandbox.
test-stdlib:
	TESTBED_STDLIB=1 CGO_ENABLED=0 $(GO) test -trimpath -count=1 -v ./test/stdlib
