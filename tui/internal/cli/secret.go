package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/tui/internal/form"
	"github.com/talwiz/talwiz/tui/internal/text"
)

// errValueAsArgument quotes nothing of the command line, which may hold the secret.
var errValueAsArgument = errors.New("secret set takes only a name; it asks for the value, or reads it from stdin")

func (c *cli) secretCommand() *cobra.Command {
	set := &cobra.Command{
		Use:   "set NAME",
		Short: "Save the value that ${secret:NAME} stands for",
		Long: `Read a value from stdin and save it, encrypted, in secrets.age. A patch uses it
as ${secret:NAME}. One trailing line end is dropped. In a terminal it asks for
the value, hides it, and takes a paste of many lines.`,
		Example: "  talwiz secret set registry-password < password.txt",
		Args:    cobra.MatchAll(onlyAName, arguments(1, 1)),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.setSecret(cmd.Context(), args[0]) },
	}
	set.SetFlagErrorFunc(func(*cobra.Command, error) error { return errValueAsArgument })
	cmd := &cobra.Command{Use: "secret", Short: "Keep values for patches in secrets.age"}
	cmd.AddCommand(set)
	return cmd
}

func onlyAName(_ *cobra.Command, args []string) error {
	if len(args) > 1 || len(args) == 1 && strings.ContainsAny(args[0], "=: \t\n") {
		return errValueAsArgument
	}
	return nil
}

func (c *cli) setSecret(ctx context.Context, name string) error {
	value, err := c.readSecret(ctx, name)
	if err != nil {
		return fmt.Errorf("nothing was saved: %w", err)
	}
	if err := c.open().SetSecret(ctx, name, value); err != nil {
		return err
	}
	c.out.Linef("Saved in secrets.age. Use it in a patch as ${secret:%s}", name)
	return nil
}

// readSecret reads one byte past the bound, so that the engine can tell a value that is too large.
func (c *cli) readSecret(ctx context.Context, name string) ([]byte, error) {
	if !isTerminal(c.in) {
		return io.ReadAll(io.LimitReader(c.in, form.MaxSecret+1))
	}
	prompt := form.Hidden{Terminal: c.in, Out: c.err.W, MarkPastes: !c.accessible && isTerminal(os.Stderr)}
	value, err := prompt.Read(ctx, fmt.Sprintf("Value of %s (hidden): ", text.Clean(name)))
	if lines := bytes.Count(value, []byte("\n")); lines > 1 {
		c.err.Linef("Read %d lines.", lines)
	}
	return value, err
}
