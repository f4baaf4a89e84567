package form_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/talwiz/talwiz/tui/internal/form"
	"github.com/talwiz/talwiz/tui/internal/screentest"
)

type answers struct {
	name, token, disk string
	extras            []string
	done, back        int
}

func (a *answers) page() form.Page {
	var extras []form.Option
	for i := range 40 {
		extras = append(extras, form.Option{Value: fmt.Sprintf("extra-%02d", i), Detail: "from \x1b]0;title\aelsewhere"})
	}
	return form.Page{Title: "A topic", Intro: "What it is about.", Questions: []form.Question{
		{Title: "Name", Help: "One word.", Value: &a.name, Check: func(s string) error {
			if strings.Contains(s, " ") {
				return form.Refusal{Message: "that is two words", Fix: "drop the space"}
			}
			return nil
		}},
		{Title: "Token", Value: &a.token, Secret: true},
		{Title: "Disk", Value: &a.disk, Header: "name\tfree", Options: []form.Option{
			{Value: "vm_store", Detail: "1 GiB"}, {Value: "local", Detail: "2 GiB"}, {Value: "nas", Detail: "3 GiB"},
		}},
		{Title: "Extras", Values: &a.extras, Options: extras},
	}}
}

func (a *answers) screen() *form.Screen {
	return &form.Screen{
		Form: form.New(screentest.Theme(), a.page), Title: "test",
		Done: func() tea.Cmd { a.done++; return nil }, Back: func() tea.Cmd { a.back++; return nil },
	}
}

func TestForm(t *testing.T) {
	th, a := screentest.Theme(), &answers{name: "one", disk: "nas", extras: []string{"extra-30"}}
	s := a.screen()
	screentest.Press(s, " two", "enter")
	screentest.Golden(t, "refused", th, s)
	screentest.Press(s, "ctrl+u", "uno", "enter")
	s.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("s3cret\n"), Paste: true})
	if strings.Contains(screentest.Text(th, s), "s3cret") {
		t.Error("the secret is on screen")
	}
	screentest.Press(s, "enter")
	screentest.Golden(t, "choice", th, s)
	screentest.Press(s, "up", "enter", "down", "space")
	screentest.Golden(t, "long-list", th, s)
	screentest.Press(s, "/", "nothing", "down", "enter", "space", "esc", "/", "-17", "enter", "space", "enter")
	if a.name != "uno" || a.token != "s3cret" || a.disk != "local" || a.done != 1 || a.back != 0 ||
		!slices.Equal(a.extras, []string{"extra-01", "extra-17", "extra-30"}) {
		t.Errorf("answers: %+v", a)
	}
}

func TestGoingBackKeepsAnInvalidAnswer(t *testing.T) {
	a := &answers{}
	screentest.Press(a.screen(), "two words", "enter", "shift+tab")
	if a.name != "two words" || a.back != 1 {
		t.Errorf("answers: %+v", a)
	}
}

func TestAnAnswerNoLongerOfferedIsNamed(t *testing.T) {
	s := (&answers{disk: "gone"}).screen()
	screentest.Press(s, "enter", "enter")
	screentest.Shows(t, screentest.Theme(), s, "gone is no longer on offer")
}

func TestALongErrorScrolls(t *testing.T) {
	s := (&answers{}).screen()
	s.Form.Refuse("Token", form.Refusal{Message: "no rights", Fix: "run:\n" + strings.Repeat("grant one\n", 25) + "grant the last"})
	screentest.Shows(t, screentest.Theme(), s, "no rights", "pgdn shows the rest")
	screentest.Press(s, "pgdown")
	screentest.Shows(t, screentest.Theme(), s, "grant the last")
}

func TestPrompter(t *testing.T) {
	a, out := &answers{name: "one", disk: "nas", extras: []string{"extra-30"}}, &strings.Builder{}
	p := form.NewPrompter(t.Context(), strings.NewReader("two words\nuno\nwrong\n<\ns3cret\n9\n\n2, extra-17\n<\n"), out)
	if result, err := p.Ask(a.page); result != form.Done || err != nil {
		t.Fatal(result, err)
	}
	if a.name != "uno" || a.token != "s3cret" || a.disk != "nas" || !slices.Equal(a.extras, []string{"extra-01", "extra-17"}) {
		t.Errorf("answers: %+v", a)
	}
	for _, want := range []string{"One word.", "Name [one]: ", "hint: drop the space", "Token [********]", "give a number from 1 to 3"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
	if strings.ContainsAny(out.String(), "\x1b\a") {
		t.Error("control characters reached the terminal")
	}
	if result, _ := p.Ask(a.page); result != form.Back {
		t.Errorf("< at the first question gave %v", result)
	}
	if _, err := p.Ask(a.page); !errors.Is(err, form.ErrNoInput) {
		t.Errorf("the end of input gave %v", err)
	}
}

func TestPrompterTakesAChoiceAsItIsShown(t *testing.T) {
	for reply, want := range map[string]string{"VM Network": "VM Network", "Go on": "ignore", "IGNORE": "ignore", "1": "lan"} {
		var got string
		var out strings.Builder
		_, err := form.NewPrompter(t.Context(), strings.NewReader(reply+"\n"), &out).Ask(func() form.Page {
			return form.Page{Questions: []form.Question{{Title: "Which", Header: "name\tfree", Value: &got, Options: []form.Option{
				{Value: "lan", Detail: "1 GiB"}, {Value: "VM Network"}, {Value: "ignore", Label: "Go on"},
			}}}}
		})
		if err != nil || got != want || !strings.HasPrefix(out.String(), "\nWhich\n     name") {
			t.Errorf("%q gave %q, %v after:\n%s", reply, got, err, &out)
		}
	}
}

func TestASecretsFieldRefusesAPasteOfSeveralLines(t *testing.T) {
	for name, paste := range map[string]func(*form.Screen){
		"marked": func(s *form.Screen) {
			s.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("one\rtwo\r"), Paste: true})
		},
		"unmarked": func(s *form.Screen) { screentest.Press(s, "one", "enter", "two", "enter", "three", "enter") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a, long := &answers{}, strings.Repeat("x", 6000)
				s := a.screen()
				screentest.Press(s, "enter")
				paste(s)
				screentest.Shows(t, screentest.Theme(), s, "several lines")
				time.Sleep(time.Second)
				s.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(long + "\r"), Paste: true})
				if a.token != long || a.done != 0 {
					t.Errorf("the token is %.20q, of %d bytes; done %d times", a.token, len(a.token), a.done)
				}
			})
		})
	}
}
