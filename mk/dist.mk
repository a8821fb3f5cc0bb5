PREFIX ?= /usr/local
# zsh and dash leave the tilde of PREFIX=~/.local as it is.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
ARCHES ?= amd64 arm64
DIST ?= dist
SHARE := bin/share

.PHONY: share install uninstall dist

# Man pages and shell completions, laid out as under $(PREFIX)/share.
share:
	rm -rf $(SHARE)
	SOURCE_DATE_EPOCH=$${SOURCE_DATE_EPOCH:-$$(git log -1 --format=%ct 2>/dev/null)} \
		CGO_ENABLED=0 $(GO) run -trimpath -tags docgen ./cmd/lena-exec docgen $(SHARE)

install: build share
	install -D -m 755 $(BIN) "$(DESTDIR)$(PREFIX)/bin/lena-exec"
	find $(SHARE) -type f -printf '%P\n' | xargs -I FILE install -D -m 644 $(SHARE)/FILE "$(DESTDIR)$(PREFIX)/share/FILE"

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -f bin/lena-exec share/man/man1/lena-exec.1 share/man/man1/lena-exec-*.1 \
		share/bash-completion/completions/lena-exec share/zsh/site-functions/_lena-exec share/fish/vendor_completions.d/lena-exec.fish

# A tarball and a .deb for each of ARCHES, and their checksums.
dist: share
	for arch in $(ARCHES); do GOARCH=$$arch $(GO_BUILD) -o $(BIN)-linux-$$arch ./cmd/lena-exec || exit; done
	scripts/package '$(VERSION)' $(BIN) $(SHARE) "$(DIST)" $(ARCHES)
