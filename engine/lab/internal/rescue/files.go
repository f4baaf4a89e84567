package rescue

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/lab/internal/factory"
)

func isDirectory(name string) bool {
	return slices.Contains([]string{"/", "/dev", "/mnt", "/root", "/tmp", "/var/tmp"}, name)
}

func noSuchFile(name string) error { return fmt.Errorf("%s: No such file or directory", name) }

func (sh *shell) path(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(sh.dir, name)
}

func (sh *shell) file(name string) ([]byte, bool) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	data, ok := sh.files[sh.path(name)]
	return data, ok
}

func (sh *shell) remove(name string) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	delete(sh.files, sh.path(name))
}

func (sh *shell) read(name string, std streams) ([]byte, error) {
	switch data, ok := sh.file(name); {
	case ok:
		return data, nil
	case name == "-":
		return io.ReadAll(std.in)
	case name == "/dev/null":
		return nil, nil
	case name == "/dev/zero":
		return make([]byte, 512), nil
	}
	return nil, noSuchFile(name)
}

func (sh *shell) write(name string, data []byte, std streams) error {
	full := sh.path(name)
	switch file, _ := factory.Identify(data); {
	case name == "-":
		_, err := std.out.Write(data)
		return err
	case full == "/dev/null":
	case full == disk:
		sh.writeDisk(data, false)
	case !isDirectory(path.Dir(full)) || isDirectory(full):
		return noSuchFile(name)
	case file.Format == "raw": // the root is in memory, and an unpacked image takes gigabytes
		return fmt.Errorf("%s: No space left on device", name)
	default:
		sh.mu.Lock()
		defer sh.mu.Unlock()
		sh.files[full] = data
	}
	return nil
}

func (sh *shell) cd(args []string, _ streams) error {
	dir := sh.path(append(args, "/root")[0])
	if !isDirectory(dir) {
		return noSuchFile(dir)
	}
	sh.dir = dir
	return nil
}

func (sh *shell) cat(args []string, std streams) error {
	if len(args) == 0 {
		args = []string{"-"}
	}
	for _, name := range args {
		data, err := sh.read(name, std)
		if err == nil {
			err = sh.write("-", data, std)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (sh *shell) rm(args []string, _ streams) error {
	o, names, err := getopt(args, "f,force r,recursive")
	for _, name := range names {
		if _, ok := sh.file(name); !ok && !o.has("f") {
			return noSuchFile(name)
		}
		sh.remove(name)
	}
	return err
}

// xz unpacks the factory's stand-ins for compressed images.
func (sh *shell) xz(args []string, std streams) error {
	o, names, err := getopt(args, "d,decompress c,stdout,to-stdout t,test k,keep f,force q,quiet v,verbose T,threads=")
	if err != nil {
		return err
	}
	if !o.has("d") && !o.has("t") {
		return errors.New("the lab's xz only decompresses")
	}
	name := append(names, "-")[0]
	data, err := sh.read(name, std)
	if err != nil {
		return err
	}
	file, _ := factory.Identify(data)
	var packed bool
	if file.Format, packed = strings.CutSuffix(file.Format, ".xz"); !packed {
		return fmt.Errorf("%s: File format not recognized", append(names, "(stdin)")[0])
	}
	switch target, suffixed := strings.CutSuffix(name, ".xz"); {
	case o.has("t"):
		return nil
	case o.has("c") || name == "-":
		return sh.write("-", file.Bytes(), std)
	case !suffixed:
		return exit(2, "%s: Filename has an unknown suffix, skipping", name)
	default:
		return sh.write(target, file.Bytes(), std)
	}
}
