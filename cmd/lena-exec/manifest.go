package main

import (
	"github.com/spf13/cobra"

	"lena-exec/internal/manifest"
)

func init() { register(manifestCommand, agentToo) }

func manifestCommand(a *app) *cobra.Command {
	var asJSON, schema bool
	var source string
	command := &cobra.Command{
		Use:   "manifest",
		Short: "Print the policy in effect, and where each part came from",
		Example: `  lena-exec manifest
  lena-exec manifest --manifest review.yaml    check a manifest
  lena-exec manifest --source read-only        a built-in profile, to copy
  lena-exec manifest --schema > manifest.schema.json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			var text []byte
			switch {
			case schema:
				text = manifest.JSONSchema()
			case source != "":
				text, err = manifest.ProfileSource(source)
			default:
				text, err = describePolicy(a, asJSON)
			}
			if err == nil {
				_, err = command.OutOrStdout().Write(text)
			}
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().BoolVar(&schema, "schema", false, "print the manifest's JSON Schema, for editors")
	command.Flags().StringVar(&source, "source", "", "print the manifest of the built-in profile `NAME`")
	completeProfiles(command, "source")
	command.MarkFlagsMutuallyExclusive("json", "schema", "source")
	return command
}

func describePolicy(a *app, asJSON bool) ([]byte, error) {
	session, err := a.session()
	if err != nil {
		return nil, err
	}
	report := session.Policy.Report(session.Redactor().Text)
	if asJSON {
		return report.JSON(), nil
	}
	return report.YAML()
}
