package day2

import (
	"context"

	"github.com/talwiz/talwiz/tui/internal/form"
)

// dialog is questions as data: pages in turn, and the change that their answers make.
type dialog struct {
	Options
	title string
	// load, if set, comes before the first page. If it fails there is nothing to ask.
	load   *work
	steps  []step
	change func() (Change, error)
}

// step is a page, and any slow work that follows it.
type step struct {
	page func() form.Page
	then *work
}

// work is done off the event loop. The function that start returns touches only
// copies, and the one that it returns in turn stores the outcome.
type work struct {
	label string
	start func() func(context.Context) (store func() error)
}

// onePage is the dialog of most operations.
func (o Options) onePage(title string, page func() form.Page, change func() (Change, error)) *dialog {
	return &dialog{Options: o, title: title, steps: []step{{page: page}}, change: change}
}

func (d *dialog) ask(ctx context.Context, p *form.Prompter) (*Change, error) {
	if err := d.load.do(ctx, p); err != nil {
		return nil, err
	}
	for i := 0; i >= 0; {
		result, err := p.Ask(d.steps[i].page)
		if err != nil {
			return nil, err
		}
		if result == form.Back {
			i--
			continue
		}
		var c Change
		last := i == len(d.steps)-1
		if last {
			c, err = d.change()
		} else {
			err = d.steps[i].then.do(ctx, p)
		}
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			p.Refuse(firstProblem(err))
		case last:
			return &c, nil
		default:
			i++
		}
	}
	return nil, nil
}

func (w *work) do(ctx context.Context, p *form.Prompter) error {
	if w == nil {
		return nil
	}
	p.Say(w.label + "...")
	run := w.start()
	store := run(ctx)
	return store()
}
