.PHONY: bench

# The table of ratios: every row, or those that ROWS names.
bench: build
	@scripts/install-packages bench/packages.txt
	@CGO_ENABLED=0 $(GO) run -trimpath ./bench -binary $(BIN) $(BENCHFLAGS) $(ROWS)
