package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func (c *cli) secretCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "secret", Short: "Keep values for patches in secrets.age"}
	cmd.AddCommand(&cobra.Command{
		Use:   "set NAME",
		Short: "Save the value that ${secret:NAME} stands for",
		Long: `Read a value from stdin and save it, encrypted, in secrets.age. A patch uses it
as ${secret:NAME}. One trailing line end is dropped. In a terminal it asks for
the value and hides what you type.`,
		Example: "  talwiz secret set registry-password < password.txt",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			e := c.open()
			value, err := c.readSecret(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if value == "" {
				return usagef("give it on stdin, as in talwiz secret set "+args[0]+" < FILE", "the value is empty; nothing was saved")
			}
			if err := e.SetSecret(args[0], value); err != nil {
				return err
			}
			c.out.Linef("Saved in secrets.age. Use it in a patch as ${secret:%s}", args[0])
			return nil
		},
	})
	return cmd
}

func (c *cli) readSecret(ctx context.Context, name string) (string, error) {
	read := func() ([]byte, error) { return io.ReadAll(c.in) }
	fd := int(c.in.Fd())
	if before, err := term.GetState(fd); err == nil {
		defer func() { _ = term.Restore(fd, before) }() // ReadPassword does not get to, after ctrl+c
		defer c.err.Linef("")
		_, _ = fmt.Fprintf(c.err.W, "Value of %s (hidden): ", name)
		read = func() ([]byte, error) { return term.ReadPassword(fd) }
	}

	// A read of stdin cannot be cancelled. After a signal it ends with the process.
	var value []byte
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("read the value: %w", err)
		}
		if line, ok := strings.CutSuffix(string(value), "\n"); ok {
			return strings.TrimSuffix(line, "\r"), nil
		}
		return string(value), nil
	}
}
