# Under /opt, since an ordinary user and the sandbox must both be able to read it.
CURRENT_GIT ?= /opt/lena-exec-test-git

.PHONY: test-current-git

# Every test with "git" in its name, with conda-forge's git in place of Debian's, which is years older.
test-current-git: packages $(CURRENT_GIT)/bin/git-lfs
	$(CURRENT_GIT)/bin/git --version
	PATH="$(CURRENT_GIT)/bin:$$PATH" CGO_ENABLED=0 $(GO) test -trimpath -count=1 ./workspace/git
	PATH="$(CURRENT_GIT)/bin:$$PATH" CGO_ENABLED=0 $(GO) test -trimpath -count=1 -run 'TestScript/git' ./test/transcripts

$(CURRENT_GIT)/bin/git-lfs:
	umask 022 && $$(test "$$(id -u)" = 0 || echo sudo) "$$(command -v micromamba || echo micromamba)" \
		create -y -q -p $(CURRENT_GIT) --override-channels -c conda-forge git git-lfs
