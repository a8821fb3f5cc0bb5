.PHONY: bench-audit

# The cost of appending, and of reading a million records with the real binary.
bench-audit:
	CGO_ENABLED=0 $(GO) test -trimpath -run '^$$' -bench Append -benchtime 500x ./audit
	CGO_ENABLED=0 $(GO) test -trimpath -run '^$$' -bench MillionRecords -benchtime 1x ./test/audit
