package cli

import (
	_ "embed"
	"io"

	"github.com/spf13/cobra"
)

//go:embed SKILL.md
var skill string

func (a *app) skillCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "skill",
		Short: "Print a SKILL.md that teaches an agent to use the tools",
		Example: examples(`
  mkdir -p .claude/skills/hostmcp
  hostmcp skill > .claude/skills/hostmcp/SKILL.md`),
		Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(a.stdout, skill)
			return err
		},
	}
}
