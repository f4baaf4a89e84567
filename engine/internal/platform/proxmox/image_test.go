package proxmox

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"sync/atomic"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
)

func TestAnUploadThatBrokeOffIsNotTrusted(t *testing.T) {
	images := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "Talos") }))
	defer images.Close()
	const image = "local:import/talos.qcow2"
	var uploads atomic.Int32
	d, c := served(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		reply := "[]"
		switch path.Base(r.URL.Path) {
		case "download-url":
			w.WriteHeader(http.StatusForbidden)
		case "content":
			if uploads.Load() > 0 { // listed from its first byte
				reply = `[{"volid":"` + image + `"}]`
			}
		case "upload":
			if uploads.Add(1) == 1 {
				w.WriteHeader(596)
			}
			reply = `"UPID:pve1:0001A000:00000001:6789ABCD:imgcopy::a@pve!ci:"`
		case "status":
			reply = `{"status":"stopped","exitstatus":"OK"}`
		}
		_, _ = io.WriteString(w, `{"data":`+reply+`}`)
	})
	var r platform.Resource
	show(&r, fieldHost, "pve1")
	show(&r, fieldImage, image)
	show(&r, fieldURL, images.URL)
	if err := d.ensureImage(t.Context(), c, r, task.Quiet); err != nil || uploads.Load() != 2 {
		t.Errorf("uploaded %d times, and got %v", uploads.Load(), err)
	}
}
