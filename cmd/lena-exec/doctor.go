package main

import (
	"github.com/spf13/cobra"

	"lena-exec/internal/report/doctor"
	"lena-exec/internal/sandbox"
)

func init() {
	register(doctorCommand, operatorOnly)
	register(probeCommand, operatorOnly)
	register(tryFilesCommand, operatorOnly)
}

func doctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Try each layer on this host, and say how to mend what does not hold",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			session, err := a.session()
			if !doctor.Run(cmd.OutOrStdout(), session, err, a.checkClients()) {
				return exitStatus(sandbox.StatusFailed)
			}
			return nil
		},
	}
}

func probeCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:    doctor.ProbeCommand + " SCRATCH",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		Run:    func(cmd *cobra.Command, args []string) { doctor.Probe(cmd.OutOrStdout(), args[0]) },
	}
}

func tryFilesCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:    doctor.FilesCommand + " FILE DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE:   func(_ *cobra.Command, args []string) error { return doctor.TryFiles(args[0], args[1]) },
	}
}
