package day2

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/tui/internal/form"
	"github.com/talwiz/talwiz/tui/internal/job"
	"github.com/talwiz/talwiz/tui/internal/theme"
)

// WithVersions returns the spec with other versions. An empty one stays as it is.
func WithVersions(f *spec.File, talos, kubernetes spec.Version) (_ *spec.File, err error) {
	if talos != "" {
		if f, err = f.Set("talos.version", string(talos)); err != nil {
			return nil, err
		}
	}
	if kubernetes != "" {
		return f.Set("kubernetes.version", string(kubernetes))
	}
	return f, nil
}

// Upgrade asks for the versions to go to, once it knows which there are.
func Upgrade(o Options) (theme.Screen, tea.Cmd) {
	u := &upgrade{Options: o}
	var cmd tea.Cmd
	cmd, u.stop = o.Jobs.Start(func(ctx context.Context) job.Finish {
		choices, err := o.Engine.Upgrades(ctx)
		return func() tea.Cmd {
			if err := u.offer(choices, err); err != nil {
				u.form = o.deadEnd("Upgrade "+o.Spec.Cluster.Name, strings.TrimSpace(err.Error()+"\n"+theme.Hint(err)))
			} else {
				u.form = o.screen("upgrade", u.page, u.change)
			}
			return nil
		}
	})
	return u, cmd
}

// AskUpgrade is Upgrade as plain lines. It returns nil if the user backs out.
func AskUpgrade(ctx context.Context, p *form.Prompter, o Options) (*Change, error) {
	u := &upgrade{Options: o}
	if err := u.offer(o.Engine.Upgrades(ctx)); err != nil {
		return nil, err
	}
	for {
		if result, err := p.Ask(u.page); err != nil || result == form.Back {
			return nil, err
		}
		c, err := u.change()
		if err == nil {
			return &c, nil
		}
		p.Refuse(err)
	}
}

type upgrade struct {
	Options
	choices engine.Upgrades
	// unasked is why the Image Factory's versions are missing.
	unasked           error
	talos, kubernetes string

	form theme.Screen // nil until the choices are in
	stop func()
}

// offer starts at the next stable Talos, which is the smallest step. It returns
// err only if that left no versions at all.
func (u *upgrade) offer(choices engine.Upgrades, err error) error {
	if len(choices.TalosChoices) == 0 {
		return err
	}
	u.choices, u.unasked = choices, err
	u.talos, u.kubernetes = string(choices.Talos), string(choices.Kubernetes)
	if i := slices.IndexFunc(choices.TalosChoices, func(v spec.Version) bool { return v != choices.Talos && !preRelease(v) }); i >= 0 {
		u.talos = string(choices.TalosChoices[i])
	}
	return nil
}

func preRelease(v spec.Version) bool { return strings.Contains(string(v), "-") }

func (u *upgrade) page() form.Page {
	options := func(versions []spec.Version, now spec.Version, reboots string) (list []form.Option) {
		for _, v := range versions {
			option := form.Option{Value: string(v), Detail: reboots}
			if v == now {
				option.Detail = "as now"
			} else if preRelease(v) {
				option.Detail = "a pre-release; " + reboots
			}
			list = append(list, option)
		}
		return list
	}
	talos := form.Question{Title: "Talos", Value: &u.talos, Options: options(u.choices.TalosChoices, u.choices.Talos, "reboots each node in turn")}
	if u.unasked != nil {
		talos.Note = "! Newer versions may be missing: " + u.unasked.Error()
	}
	return form.Page{
		Title: "Upgrade " + u.Spec.Cluster.Name,
		Intro: "It starts with a backup, and goes one minor at a time. You see the order first.",
		Questions: []form.Question{talos, {
			Title: "Kubernetes", Value: &u.kubernetes,
			Options: options(u.choices.KubernetesChoices(spec.Version(u.talos)), u.choices.Kubernetes, "no reboot"),
		}},
	}
}

// change writes only the versions that move.
func (u *upgrade) change() (Change, error) {
	moved := func(answer string, now spec.Version) spec.Version {
		if spec.Version(answer) == now {
			return ""
		}
		return spec.Version(answer)
	}
	talos, kubernetes := moved(u.talos, u.choices.Talos), moved(u.kubernetes, u.choices.Kubernetes)
	if cmp.Or(talos, kubernetes) == "" {
		return Change{}, form.Refusal{Message: "the cluster has these versions already", Fix: "choose a newer one, or go back"}
	}
	f, err := WithVersions(u.Spec, talos, kubernetes)
	return Change{Spec: f, Plan: u.Plan}, err
}

func (u *upgrade) Update(msg tea.Msg) tea.Cmd {
	if u.form != nil {
		return u.form.Update(msg)
	}
	if pressed, ok := msg.(tea.KeyMsg); ok && pressed.Type == tea.KeyEsc {
		u.stop()
		return u.Back()
	}
	return nil
}

func (u *upgrade) View(width, height int) []string {
	if u.form != nil {
		return u.form.View(width, height)
	}
	return []string{"", "  " + u.Theme.Spinner() + " Asking the Image Factory for its versions"}
}

func (u *upgrade) Chrome() theme.Chrome {
	if u.form != nil {
		return u.form.Chrome()
	}
	return theme.Chrome{Title: u.Spec.Cluster.Name + " · upgrade", Busy: true, Keys: []key.Binding{theme.Key("esc", "back")}}
}
