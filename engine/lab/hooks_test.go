package lab

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestHooksSeeRefuseAndLoseChangingCalls(t *testing.T) {
	var (
		refuse, lose atomic.Bool
		mu           sync.Mutex
		seen, traced []string
	)
	note := func(list *[]string, text string) {
		mu.Lock()
		defer mu.Unlock()
		*list = append(*list, text)
	}
	once := func(armed *atomic.Bool) error {
		if armed.Swap(false) {
			return errors.New("stopped by the test")
		}
		return nil
	}
	r := newRack(t, Options{
		Before: func(c Call) error { note(&seen, c.Service+":"+c.Method); return once(&refuse) },
		After:  func(Call) error { return once(&lose) },
		Trace:  func(c Call) { note(&traced, fmt.Sprint(c.Method, ":", c.Status, ":", len(c.Reply) > 0)) },
	})
	r.install(1)
	refuse.Store(true)
	r.refused(r.bootstrap(1), codes.Unavailable, "stopped by the test")
	r.same(r.lab.Report().Bootstraps, 0)
	lose.Store(true)
	r.refused(r.bootstrap(1), codes.Unavailable, "EOF")
	r.same(r.lab.Report().Bootstraps, 1)

	maps := r.kubernetes(1).CoreV1().ConfigMaps("default")
	create := func() error {
		return errOf(maps.Create(r.ctx, &core.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{}))
	}
	refuse.Store(true)
	r.same(apierrors.IsServiceUnavailable(create()), true)
	r.same(apierrors.IsNotFound(errOf(maps.Get(r.ctx, "a", metav1.GetOptions{}))), true)
	lose.Store(true)
	r.contains(create().Error(), "EOF")
	r.same(apierrors.IsAlreadyExists(create()), true)

	r.ok(r.lab.Close())
	mu.Lock()
	defer mu.Unlock()
	r.same(seen, "[talos:ApplyConfiguration talos:Bootstrap talos:Bootstrap kubernetes:POST kubernetes:POST kubernetes:POST]")
	r.same(traced, "[GET:404:true POST:201:true POST:409:true]")
}
