package proxmox

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
)

// upid names a task: UPID:host:pid:pstart:time:type:subject:user:
type upid string

func (u upid) part(i int) string {
	if parts := strings.Split(string(u), ":"); i < len(parts) {
		return parts[i]
	}
	return ""
}

func (u upid) subject() string { return u.part(6) }
func (u upid) user() string    { return u.part(7) }

// path is on the host that runs the task, which for an upload is not the one it was sent to.
func (u upid) path() string { return hostPath(u.part(1)) + "/tasks/" + url.PathEscape(string(u)) }

// do sends a changing request and waits for its task.
func (d *driver) do(ctx context.Context, say task.Say, doing, method, path string, p params) error {
	say(doing)
	id, err := d.api.write(ctx, method, path, p)
	if err != nil {
		return err
	}
	return d.await(ctx, id, taskDeadline, say, doing)
}

// await waits for a task, through polls that fail. A call that finished at once has none.
func (d *driver) await(ctx context.Context, id upid, deadline time.Duration, say task.Say, doing string) error {
	if id == "" {
		return nil
	}
	return task.Poll(ctx, d.env.Deadline(deadline), say, func(ctx context.Context) error {
		state, err := get[struct{ Status, ExitStatus string }](ctx, d.api, id.path()+"/status")
		switch {
		case transient(err):
			return err
		case err != nil:
			return task.Permanent(err)
		case state.Status != "stopped":
			return errors.New(doing)
		case state.ExitStatus == "OK" || strings.HasPrefix(state.ExitStatus, "WARNINGS"):
			return nil
		}
		return task.Permanent(d.taskFailure(ctx, id, state.ExitStatus))
	})
}

// taskFailure adds the end of the log, where QEMU and wget give their own reasons.
func (d *driver) taskFailure(ctx context.Context, id upid, exit string) error {
	f := classify(exit)
	if transient(f) {
		return f
	}
	log, _ := d.logOf(ctx, id) // the exit status will do without it
	var tail []string
	for _, line := range log {
		// Proxmox 8 looks for the exit status in only the last 4 KiB, and so misses a long one.
		if reason, ok := strings.CutPrefix(line, "TASK ERROR: "); ok && exit == "unexpected status" {
			f = classify(reason)
		}
		if s := platform.Clean(line); s != "" && s != "no content" && !strings.HasPrefix(s, "TASK ") {
			tail = append(tail, s)
		}
	}
	if len(tail) > 0 {
		f.text += " (" + platform.Clean(strings.Join(tail[max(len(tail)-2, 0):], "; ")) + ")"
	}
	if f.fix == "" {
		f.fix = classify(f.text).fix
	}
	return f
}

func (d *driver) logOf(ctx context.Context, id upid) (lines []string, _ error) {
	log, err := get[[]struct{ T string }](ctx, d.api, id.path()+"/log?start=0&limit=5000")
	for _, line := range log {
		lines = append(lines, line.T)
	}
	return lines, err
}

// running returns this token's running task of a type and subject, if it has
// one. Tasks outlive the run that began them.
func (d *driver) running(ctx context.Context, host, kind, subject string) (upid, error) {
	type entry struct{ UPID upid }
	tasks, err := get[[]entry](ctx, d.api, hostPath(host)+"/tasks?source=active&limit=500&typefilter="+kind)
	i := slices.IndexFunc(tasks, func(t entry) bool { return t.UPID.subject() == subject && t.UPID.user() == d.api.tokenID })
	if i < 0 {
		return "", err
	}
	return tasks[i].UPID, nil
}
