package doctor

import (
	"context"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"lena-exec/internal/pipeline"
	"lena-exec/internal/sandbox"
)

// capture runs a request, and returns what it wrote to stdout and stderr.
func capture(session *pipeline.Session, request pipeline.Request) (string, pipeline.Result) {
	fd, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC)
	if err != nil {
		return "", pipeline.Result{Status: sandbox.StatusFailed, Err: err}
	}
	output := os.NewFile(uintptr(fd), "output")
	defer output.Close()
	request.Stdio = [3]*os.File{nil, output, output}
	result := session.Run(context.Background(), request)
	text, _ := io.ReadAll(io.NewSectionReader(output, 0, 1<<20))
	return string(text), result
}
