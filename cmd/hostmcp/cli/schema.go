package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
)

// schemaName is the file that the first line of a preset names.
const schemaName = "hostmcp.schema.json"

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the config's JSON Schema, for editors",
		Long: `Print the JSON Schema of hostmcp.yaml. An editor finds it through this first line in the config:

  # yaml-language-server: $schema=` + schemaName,
		Example: "  hostmcp schema > .sandbox/config/" + schemaName,
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(a.stdout, hostmcp.ConfigSchema())
			return err
		},
	}
}
