PROJECTS ?= .*
RUN_PROJECTS = CI=true TESTBED_TIMEOUT=10m CGO_ENABLED=0 $(GO) test -trimpath -tags projects -count=1 -timeout=30m -v

.PHONY: test-projects test-projects-quick

# Other people's builds and test suites, bare and sandboxed: all, or those that PROJECTS matches.
test-projects: packages
	scripts/install-packages test/projects/packages.txt
	$(RUN_PROJECTS) -run 'TestProjects/^($(PROJECTS))$$' ./test/projects

# The part for CI, which needs no further packages.
test-projects-quick: packages
	$(RUN_PROJECTS) -run 'TestProjects/^(express|flask|godotenv|resolve|zlib)$$' ./test/projects
