package workspace

import (
	"slices"
	"strings"
)

// GPUDriver returns "nvidia", "drm" or "kfd" for a GPU's device, or the folder of some, and otherwise "".
func GPUDriver(realPath string) string {
	switch {
	case strings.HasPrefix(realPath, "/dev/nvidia"):
		return "nvidia"
	case Within(realPath, "/dev/dri"):
		return "drm"
	case realPath == "/dev/kfd":
		return "kfd"
	}
	return ""
}

// inGrantedGPUFolder lets a grant of /dev/dri stand for its render nodes.
// Its card nodes can also read the screen, so each must be named.
func (p *Policy) inGrantedGPUFolder(realPath string) bool {
	return strings.HasPrefix(realPath, "/dev/dri/renderD") && slices.Contains(p.spec.Write.Granted, "/dev/dri")
}

// deviceDenial refuses a device that was not granted.
func deviceDenial(realPath string) *Denial {
	denial := outside(realPath)
	if GPUDriver(realPath) != "" {
		denial.Why, denial.Hint = "is a GPU, which was not granted", "do without it"
	}
	return denial
}
