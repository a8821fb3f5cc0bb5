// Package transcripts runs the transcripts in testdata/script.
package transcripts

import (
	"testing"

	"lena-exec/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestScript(t *testing.T) { testbed.Transcripts(t) }
