.PHONY: test-stdlib

# Go's own tests of files and processes, outside and inside the sandbox.
test-stdlib:
	CGO_ENABLED=0 $(GO) test -trimpath -tags stdlib -count=1 -v ./test/stdlib
