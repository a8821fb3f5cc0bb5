PROJECTS ?=

.PHONY: test-projects test-projects-quick

# Other people's builds and test suites, bare and sandboxed: all, or those that PROJECTS names.
test-projects: packages
	scripts/install-packages test/projects/packages.txt
	CI=true TESTBED_TIMEOUT=10m CGO_ENABLED=0 $(GO) test -trimpath -tags projects -count=1 -timeout=30m -v \
		-run "TestProjects/$$(printf '^%s$$\n' $(or $(PROJECTS),'.*') | paste -sd '|' | sed 's/.*/(&)/')" ./test/projects

# The part for CI.
test-projects-quick:
	$(MAKE) test-projects PROJECTS='express flask godotenv resolve zlib'
