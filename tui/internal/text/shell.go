package text

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

var (
	// shellWords splits a line only where a backslash may follow: never inside single quotes.
	shellWords = regexp.MustCompile(`(?:'[^']*'|\S)+`)
	bareURL    = regexp.MustCompile(`^https?://[\w./:%@=+,-]+$`)
	yamlKey    = regexp.MustCompile(`^ *(- )?[\w.]+: `)
)

// WrapShell breaks long lines so that they mean the same when copied, however
// they are indented. The lines are commands, or settings for cluster.yaml.
func WrapShell(code string, width int) []string {
	var lines []string
	for line := range strings.Lines(code) {
		parts := Wrap(line, width)
		command, comment, commented := strings.Cut(line, " # ")
		switch {
		case len(parts) == 1:
		case strings.HasPrefix(line, "#"):
			parts = Wrap(line[1:], width-1)
			for i := range parts {
				parts[i] = "#" + parts[i]
			}
		case commented:
			parts = WrapShell("# "+strings.TrimSpace(comment)+"\n"+strings.TrimRight(command, " "), width)
		case yamlKey.MatchString(line): // a value goes on where it is indented further
			parts = Wrap(line, width-2)
			for i := 1; i < len(parts); i++ {
				parts[i] = "  " + parts[i]
			}
		default:
			parts = wrapCommand(Clean(line), width)
		}
		lines = append(lines, parts...)
	}
	return lines
}

// wrapCommand ends all lines but the last with a backslash.
func wrapCommand(command string, width int) []string {
	var before, lines []string
	for _, word := range shellWords.FindAllString(command, -1) {
		if len(word) > width-2 && before == nil && bareURL.MatchString(word) {
			before, word = assignURL(word, width), `"$url"`
		}
		if last := len(lines) - 1; last >= 0 && ansi.StringWidth(lines[last]+" "+word) <= width-2 {
			lines[last] += " " + word
		} else {
			lines = append(lines, wrapWords(word, max(width-2, 2))...)
		}
	}
	for i := range len(lines) - 1 {
		lines[i] += ` \`
	}
	return append(before, lines...)
}

// assignURL builds a URL up in a variable. A backslash would not do, since the
// next line's indentation would split the URL in two.
func assignURL(url string, width int) (lines []string) {
	for head := "url="; url != ""; head = "url=${url}" {
		n := min(max(width-len(head), 1), len(url))
		if slash := strings.LastIndex(url[:n], "/"); n < len(url) && url[n] != '/' && slash > 0 {
			n = slash
		}
		lines, url = append(lines, head+url[:n]), url[n:]
	}
	return lines
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-][A-Za-z0-9_@%+=:,./-]*$`)

// Quote makes text one word of a POSIX shell, which can be printed and pasted.
func Quote(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	if Clean(s) == s {
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, b := range []byte(s) {
		if b < ' ' || b > '~' || b == '\\' || b == '\'' {
			fmt.Fprintf(&escaped, `\0%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return `"$(printf %b '` + escaped.String() + `')"`
}
