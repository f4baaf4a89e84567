package rescue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"strconv"
	"strings"
)

type streams struct {
	in       io.Reader
	out, err io.Writer
}

// shell is one bash, or one sh, which is dash and has no pipefail.
type shell struct {
	*System
	ctx       context.Context
	name, dir string
	vars      map[string]string
	halted    *bool

	errexit, nounset, pipefail bool
	status                     int
	exited                     bool
}

// exitError ends a command with a status other than 1.
type exitError struct {
	status int
	text   string
}

func (e exitError) Error() string { return e.text }

func exit(status int, format string, args ...any) error {
	return exitError{status, fmt.Sprintf(format, args...)}
}

var assignment = regexp.MustCompile(`(?s)^([A-Za-z_]\w*)=(.*)$`)

func (sh *shell) run(text string, std streams) int {
	script, err := parse(text)
	if err != nil {
		_, _ = fmt.Fprintf(std.err, "%s: %v\n", sh.name, err)
		return 2
	}
	for i, p := range script {
		if p.after == "&&" && sh.status != 0 || p.after == "||" && sh.status == 0 {
			continue
		}
		sh.status = sh.pipe(p.commands, std)
		tested := i+1 < len(script) && script[i+1].after != ""
		if sh.exited || *sh.halted || sh.ctx.Err() != nil || sh.errexit && sh.status != 0 && !tested {
			break
		}
	}
	return sh.status
}

func (sh *shell) pipe(commands []command, std streams) (status int) {
	for i, c := range commands {
		stage, piped := std, &bytes.Buffer{}
		if i < len(commands)-1 {
			stage.out = piped
		}
		if s := sh.execute(c, stage); s != 0 || !sh.pipefail {
			status = s
		}
		std.in = piped
	}
	return status
}

func (sh *shell) expand(w word) (string, error) {
	var text strings.Builder
	for _, p := range w {
		switch value, set := sh.vars[p.text]; {
		case !p.variable:
			text.WriteString(p.text)
		case p.text == "?":
			text.WriteString(strconv.Itoa(sh.status))
		case !set && sh.nounset:
			sh.exited = true
			return "", fmt.Errorf("%s: unbound variable", p.text)
		default:
			text.WriteString(value)
		}
	}
	return text.String(), nil
}

// execute runs one command with its redirections.
func (sh *shell) execute(c command, std streams) int {
	var args []string
	for _, w := range c.words {
		arg, err := sh.expand(w)
		if err != nil {
			return report(std, sh.name, err)
		}
		if m := assignment.FindStringSubmatch(arg); m != nil && (len(args) == 0 || args[0] == "export") {
			sh.vars[m[1]] = m[2]
		} else {
			args = append(args, arg)
		}
	}
	outputs := map[string]*bytes.Buffer{}
	for _, r := range c.redirects {
		target, err := sh.expand(r.target)
		switch {
		case err != nil:
		case r.op == "2>&1":
			std.err = std.out
		case strings.HasSuffix(r.op, ">&2"):
			std.out = std.err
		case r.op == "<":
			var data []byte
			data, err = sh.read(target, std)
			std.in = bytes.NewReader(data)
		default:
			file := &bytes.Buffer{}
			if outputs[target] = file; strings.HasSuffix(r.op, ">>") {
				old, _ := sh.read(target, std) // a missing file is created
				file.Write(old)
			}
			if r.op[0] != '2' {
				std.out = file
			}
			if r.op[0] == '2' || r.op[0] == '&' {
				std.err = file
			}
		}
		if err != nil {
			return report(std, sh.name, err)
		}
	}
	if len(args) == 0 {
		return 0
	}
	program := sh.program(args[0])
	if program == nil {
		return report(std, sh.name, exit(127, "%s: command not found", args[0]))
	}
	status := report(std, args[0], program(args[1:], std))
	for target, file := range outputs {
		if err := sh.write(target, file.Bytes(), std); err != nil {
			return report(std, args[0], err)
		}
	}
	return status
}

func report(std streams, who string, err error) int {
	if err == nil {
		return 0
	}
	failure := exitError{status: 1}
	errors.As(err, &failure)
	if err.Error() != "" {
		_, _ = fmt.Fprintf(std.err, "%s: %v\n", who, err)
	}
	return failure.status
}

// set takes the options that `set` and a shell's command line share. It
// returns the other arguments, and whether -c was among the options.
func (sh *shell) set(args []string) (rest []string, inline bool, err error) {
	for len(args) > 0 && len(args[0]) > 1 && strings.ContainsAny(args[0][:1], "+-") {
		on, letters := args[0][0] == '-', args[0][1:]
		args = args[1:]
		for _, letter := range letters {
			name := string(letter)
			if letter == 'o' && len(args) > 0 {
				name, args = args[0], args[1:]
			}
			switch {
			case name == "e" || name == "errexit":
				sh.errexit = on
			case name == "u" || name == "nounset":
				sh.nounset = on
			case name == "pipefail" && sh.name == "bash":
				sh.pipefail = on
			case name == "c":
				inline = true
			case name != "x" && name != "xtrace" && name != "s" && name != "l" && name != "E":
				sh.exited = sh.name == "sh"
				return nil, false, exit(2, "%s: invalid option", name)
			}
		}
	}
	return args, inline, nil
}

// subshell runs a script from -c, from a file or from standard input.
func (sh *shell) subshell(name string, args []string, std streams) error {
	child := &shell{System: sh.System, ctx: sh.ctx, name: name, dir: sh.dir, vars: maps.Clone(sh.vars), halted: sh.halted}
	args, inline, err := child.set(args)
	var script []byte
	switch {
	case err != nil:
	case inline && len(args) == 0:
		err = exit(2, "-c: option requires an argument")
	case inline:
		script = []byte(args[0])
		for i, arg := range args[1:] {
			child.vars[strconv.Itoa(i)] = arg
		}
	default:
		script, err = sh.read(append(args, "-")[0], std)
	}
	if err != nil {
		return err
	}
	return exitError{status: child.run(string(script), std)}
}
