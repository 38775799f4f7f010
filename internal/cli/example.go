package cli

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/lehr-solver/lehr/examples"
	"github.com/lehr-solver/lehr/internal/fault"
)

func exampleCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "example [NAME]",
		Short:   "List the gallery of published models, or print one to start from",
		Example: "  lehr example merton > merton.toml\n  lehr solve merton.toml",
		Args:    cobra.MaximumNArgs(1),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
			if len(args) == 0 {
				for _, e := range examples.All() {
					names = append(names, cobra.CompletionWithDesc(e.Name, e.Title))
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return listExamples(command.OutOrStdout())
			}
			return printExample(command.OutOrStdout(), args[0])
		},
	}
}

func listExamples(w io.Writer) error {
	var f facts
	for _, e := range examples.All() {
		f.add(e.Name, "%s", e.Title)
	}
	var t text
	t.table(f)
	t.note("To start from one: lehr example disc > disc.toml")
	_, err := t.WriteTo(w)
	return err
}

func printExample(w io.Writer, name string) error {
	var names []string
	for _, e := range examples.All() {
		if name == e.Name || name == e.File {
			_, err := io.WriteString(w, e.Text)
			return err
		}
		names = append(names, e.Name)
	}
	return fault.New("there is no example %q%s", name, cmp.Or(fault.Suggest(name, names), "; `lehr example` lists them"))
}
