package rescue

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// part is a piece of a word: plain text, or the name of a variable.
type part struct {
	text     string
	variable bool
}

type word []part

type redirect struct {
	op     string
	target word
}

type command struct {
	words     []word
	redirects []redirect
}

// pipeline is commands joined by |, with the operator that came before them.
type pipeline struct {
	after    string // "&&", "||", or "" to run in any case
	commands []command
}

var (
	operator = regexp.MustCompile(`^(?:2>&1|1?>&2|&&|\|\||<<|[12&]?>>?|[|;\n<&()])`)
	variable = regexp.MustCompile(`^\$(?:(\w+|\?)|\{(\w+)\})`)
)

func unexpected(token string) error {
	return fmt.Errorf("syntax error near unexpected token `%s'", strings.ReplaceAll(token, "\n", "newline"))
}

func unsupported(token string) error {
	return fmt.Errorf("syntax error: the lab's shell does not know `%s'", token)
}

// parse reads lists, pipelines, redirections, quotes and variables.
func parse(text string) ([]pipeline, error) {
	var (
		script  []pipeline
		current pipeline
		next    command
		pending string // a redirection that still lacks its target
	)
	for text += "\n"; text != ""; {
		op := operator.FindString(text)
		switch {
		case text[0] == ' ' || text[0] == '\t':
			text = text[1:]
		case strings.HasPrefix(text, "\\\n"):
			text = text[2:]
		case text[0] == '#':
			text = text[strings.IndexByte(text, '\n'):]
		case op == "":
			w, rest, err := parseWord(text)
			if err != nil {
				return nil, err
			}
			if text = rest; pending == "" {
				next.words = append(next.words, w)
			} else {
				next.redirects, pending = append(next.redirects, redirect{pending, w}), ""
			}
		case pending != "":
			return nil, unexpected(op)
		case slices.Contains([]string{"&", "(", ")", "<<"}, op):
			return nil, unsupported(op)
		case strings.Contains(op, ">&"):
			next.redirects = append(next.redirects, redirect{op: op})
		case strings.ContainsAny(op, "<>"):
			pending = op
		case len(next.words) == 0 && op != "\n":
			return nil, unexpected(op)
		case len(next.words) > 0:
			current.commands, next = append(current.commands, next), command{}
			if op != "|" {
				script, current = append(script, current), pipeline{after: strings.Trim(op, ";\n")}
			}
		}
		text = text[len(op):]
	}
	if current.after != "" || len(current.commands) > 0 || len(next.words) > 0 {
		return nil, errors.New("syntax error: unexpected end of file")
	}
	return script, nil
}

func parseWord(text string) (w word, rest string, err error) {
	var quote byte
	for ; text != ""; text = text[1:] {
		switch c := text[0]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
			w = append(w, part{text: text[:1]})
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && strings.IndexByte(" \t\n|&;<>()", c) >= 0:
			return w, text, nil
		case c == '\\' && len(text) > 1 && (quote == 0 || strings.IndexByte("$`\"\\\n", text[1]) >= 0):
			if text = text[1:]; text[0] != '\n' {
				w = append(w, part{text: text[:1]})
			}
		case variable.MatchString(text):
			m := variable.FindStringSubmatch(text)
			w, text = append(w, part{m[1] + m[2], true}), text[len(m[0])-1:]
		case c == '`':
			return nil, "", unsupported("`")
		case strings.HasPrefix(text, "$("), strings.HasPrefix(text, "${"):
			return nil, "", unsupported(text[:2])
		default:
			w = append(w, part{text: text[:1]})
		}
	}
	if quote != 0 {
		return nil, "", fmt.Errorf("unexpected EOF while looking for matching `%c'", quote)
	}
	return w, "", nil
}
