package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/lehr-solver/lehr/model"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "schema",
		Short:             "Print the JSON Schema of model files, for an editor",
		Example:           "  lehr schema > lehr.schema.json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := io.WriteString(command.OutOrStdout(), model.Schema())
			return err
		},
	}
}
