.PHONY: mutate

# Each guard of the boundary switched off in turn. It needs root: with guards off,
# the tests get processes, a network and IPC objects of their own.
mutate: packages
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/mutate ./test/mutate
	CGO_ENABLED=0 unshare --pid --fork --kill-child --mount-proc --net --ipc \
		bash -c 'ip link set lo up && bin/mutate "$$@"; exit' mutate $(MUTATEFLAGS)
