.PHONY: test-image

# Builds and runs the Dockerfile, and installs the .deb. It needs root and Debian's archive, but no container registry.
test-image:
	scripts/install-packages scripts/packages/*.txt test/container/packages.txt
	$(GO) mod download
	CI=true CGO_ENABLED=0 $(GO) test -trimpath -count=1 -timeout=30m -tags image -run TestImage -v ./test/container
