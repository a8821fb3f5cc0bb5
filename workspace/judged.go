package workspace

// JudgedFile is a file whose content an allowed change relies on, such as the
// configuration of a directory that is about to become a repository. Whoever
// makes the change must first replace the file with a new one that holds
// Content, so that no descriptor or hard link from before still reaches it.
type JudgedFile struct {
	Path    string
	Content []byte
	// OwnAt, if set, is where the change puts the file, under a secret's name. It is then the commands' own.
	OwnAt string
}

// ScratchPrefix starts the name of a file that the broker is writing. No command
// may open one, or it would hold a descriptor of what replaces a guarded file.
const ScratchPrefix = ".lena-exec-draft."
