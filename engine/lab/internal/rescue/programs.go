package rescue

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

type program func(args []string, std streams) error

// program finds a command by its name or its path.
func (sh *shell) program(name string) program {
	if dir, base := path.Split(name); slices.Contains([]string{"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/"}, dir) {
		name = base
	}
	switch name {
	case "bash", "sh":
		return func(args []string, std streams) error { return sh.subshell(name, args, std) }
	case "xzcat":
		return func(args []string, std streams) error { return sh.xz(append(args, "-dc"), std) }
	case "unxz":
		return func(args []string, std streams) error { return sh.xz(append(args, "-d"), std) }
	case "true", ":", "export", "partprobe", "udevadm":
		return func([]string, streams) error { return nil }
	case "poweroff", "halt", "shutdown":
		return sh.poweroff
	}
	return map[string]program{
		"wget": sh.wget, "curl": sh.curl, "xz": sh.xz, "dd": sh.dd, "cat": sh.cat, "rm": sh.rm, "cd": sh.cd,
		"blkdiscard": sh.blkdiscard, "wipefs": sh.wipefs, "lsblk": sh.lsblk, "blockdev": sh.blockdev,
		"uname": sh.uname, "sleep": sh.sleep, "exit": sh.exit, "test": sh.test,
		"[": func(args []string, std streams) error {
			if len(args) == 0 || args[len(args)-1] != "]" {
				return exit(2, "missing `]'")
			}
			return sh.test(args[:len(args)-1], std)
		},
		"set":      func(args []string, _ streams) error { _, _, err := sh.set(args); return err },
		"sync":     func([]string, streams) error { sh.Sync(); return nil },
		"false":    func([]string, streams) error { return exitError{status: 1} },
		"echo":     func(args []string, std streams) error { return std.println(strings.Join(args, " ")) },
		"hostname": func(_ []string, std streams) error { return std.println("rescue") },
	}[name]
}

func (std streams) println(line string) error {
	_, err := fmt.Fprintln(std.out, line)
	return err
}

// options holds a command's options, each under its first spelling.
type options map[string]string

func (o options) has(name string) bool { _, ok := o[name]; return ok }

// getopt splits options from operands. known lists the options, with commas
// between the spellings of one and = after one that takes a value: "O,output= q".
func getopt(args []string, known string) (options, []string, error) {
	found, operands := options{}, []string{}
	for i := 0; i < len(args); i++ {
		text, isOption := strings.CutPrefix(args[i], "-")
		if !isOption || text == "" {
			operands = append(operands, args[i])
			continue
		}
		for text != "" {
			name, rest := text[:1], text[1:]
			if long, ok := strings.CutPrefix(text, "-"); ok {
				name, rest, _ = strings.Cut(long, "=")
			}
			key, valued := lookUp(known, name)
			switch {
			case key == "":
				return nil, nil, exit(2, "unrecognized option '%s'", args[i])
			case !valued:
				found[key], text = "", rest
			case rest != "":
				found[key], text = rest, ""
			case i+1 < len(args):
				i++
				found[key], text = args[i], ""
			default:
				return nil, nil, exit(2, "option '%s' requires an argument", args[i])
			}
		}
	}
	return found, operands, nil
}

func lookUp(known, name string) (key string, valued bool) {
	for entry := range strings.FieldsSeq(known) {
		entry, valued := strings.CutSuffix(entry, "=")
		if spellings := strings.Split(entry, ","); slices.Contains(spellings, name) {
			return spellings[0], valued
		}
	}
	return "", false
}

func (sh *shell) poweroff(args []string, _ streams) error {
	_, _, err := getopt(args, "h P,poweroff p f,force")
	*sh.halted = err == nil
	return err
}

func (sh *shell) exit(args []string, _ streams) error {
	sh.exited = true
	status, err := strconv.Atoi(append(args, strconv.Itoa(sh.status))[0])
	if err != nil {
		return exit(2, "%s: numeric argument required", args[0])
	}
	return exitError{status: status}
}

func (sh *shell) sleep(args []string, _ streams) error {
	if len(args) != 1 {
		return errors.New("missing operand")
	}
	d, err := time.ParseDuration(strings.TrimSuffix(args[0], "s") + "s")
	if err != nil {
		return fmt.Errorf("invalid time interval '%s'", args[0])
	}
	return sh.world.Clock.Sleep(sh.ctx, d)
}

func (sh *shell) uname(args []string, std streams) error {
	o, _, err := getopt(args, "m,machine s,kernel-name")
	switch {
	case err != nil:
		return err
	case !o.has("m"):
		return std.println("Linux")
	case sh.Arch == "arm64":
		return std.println("aarch64")
	}
	return std.println("x86_64")
}

func (sh *shell) test(args []string, _ streams) error {
	if len(args) != 2 || !slices.Contains([]string{"-b", "-e", "-f", "-s"}, args[0]) {
		return exit(2, "the lab's shell knows only -b, -e, -f and -s")
	}
	data, isFile := sh.file(args[1])
	isDisk := sh.path(args[1]) == disk
	if !map[string]bool{"-b": isDisk, "-e": isDisk || isFile, "-f": isFile, "-s": len(data) > 0}[args[0]] {
		return exitError{status: 1}
	}
	return nil
}
