package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
)

// historyLength is how many changes a watcher may fall behind.
const historyLength = 1024

// change is one step of the store's revision. Either object may be nil.
type change struct {
	key
	before, after *unstructured.Unstructured
}

type event struct {
	Type   watch.EventType `json:"type"`
	Object any             `json:"object"`
}

func (s *store) record(c change) {
	s.history = append(s.history[max(0, len(s.history)-historyLength):], c)
	close(s.changed)
	s.changed = make(chan struct{})
}

// since returns the changes after a revision, if the history has them all.
func (s *store) since(revision int) (changes []change, known bool) {
	missed := s.revision - revision
	if missed < 0 || missed > len(s.history) {
		return nil, false
	}
	return s.history[len(s.history)-missed:], true
}

func (s *store) watch(w http.ResponseWriter, r *http.Request, q request) error {
	matches, err := q.selector()
	if err != nil {
		return err
	}
	ctx := r.Context()
	if seconds, err := strconv.Atoi(q.query.Get("timeoutSeconds")); err == nil && seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
		defer cancel()
	}
	w.Header().Set("Content-Type", "application/json")
	events, seen := s.initialEvents(q, matches)
	for encoder := json.NewEncoder(w); ; {
		later, revision, changed := s.eventsSince(seen, q, matches)
		for _, e := range slices.Concat(events, later) {
			if encoder.Encode(e) != nil || e.Type == watch.Error {
				return nil
			}
		}
		_ = http.NewResponseController(w).Flush() // the context tells of a client that has gone
		events, seen = nil, revision
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// initialEvents returns what a watch begins with, and the revision it goes on from.
func (s *store) initialEvents(q request, matches func(*unstructured.Unstructured) bool) (events []event, revision int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	streamsList := q.query.Get("sendInitialEvents") == "true"
	if from, err := strconv.Atoi(q.query.Get("resourceVersion")); err == nil && from > 0 && !streamsList {
		return nil, from
	}
	for _, o := range s.all(q.resource, q.namespace) {
		if matches(o) {
			events = append(events, event{watch.Added, q.present(o)})
		}
	}
	if streamsList {
		end := blank(q.kind.GroupVersionKind)
		end.SetResourceVersion(strconv.Itoa(s.revision))
		end.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		events = append(events, event{watch.Bookmark, end})
	}
	return events, s.revision
}

func (s *store) eventsSince(seen int, q request, matches func(*unstructured.Unstructured) bool) (events []event, revision int, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	missed, known := s.since(seen)
	if !known {
		return []event{{watch.Error, statusOf(apierrors.NewResourceExpired("too old resource version"))}}, seen, nil
	}
	for i, c := range missed {
		if c.resource != q.resource || q.namespace != "" && c.namespace != q.namespace {
			continue
		}
		switch was, is := c.before != nil && matches(c.before), c.after != nil && matches(c.after); {
		case was && is:
			events = append(events, event{watch.Modified, q.present(c.after)})
		case is:
			events = append(events, event{watch.Added, q.present(c.after)})
		case was:
			last := q.present(c.before).DeepCopy()
			last.SetResourceVersion(strconv.Itoa(seen + i + 1))
			events = append(events, event{watch.Deleted, last})
		}
	}
	return events, s.revision, s.changed
}
