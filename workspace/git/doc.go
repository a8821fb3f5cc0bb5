// Package git holds all that the sandbox knows of git. Its one aim: nothing that
// a command writes makes the user's own git, later and outside the sandbox, run
// a program, read another directory or contact a host.
//
// Read it in this order:
//
//   - layout.go gives each file of a repository its [Role];
//   - judge.go and files.go judge what is written to one;
//   - keys.go and shapes.go list the harmless settings, remotes.go the harmless remotes;
//   - survey.go and programs.go find the hooks and scripts that settings point to;
//   - mask.go and public.go hide the credentials in a config file.
//
// It changes no file. A config file may have up to MaxConfigSize bytes, a section
// header up to 4096, and no NUL byte.
package git
