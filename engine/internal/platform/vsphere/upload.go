package vsphere

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
)

// refusedUpload is the status with which a host answered.
type refusedUpload string

func (r refusedUpload) Error() string {
	return "the ESXi host refused the disk: " + platform.Clean(string(r))
}

type countingReader struct {
	io.Reader
	count atomic.Int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count.Add(int64(n))
	return n, err
}

// upload sends a disk to where the lease says, which is an ESXi host, and keeps the lease alive meanwhile.
func (s *session) upload(ctx context.Context, lease reference, to types.HttpNfcLeaseDeviceUrl, disk *io.SectionReader, say task.Say) error {
	u, err := url.Parse(strings.Replace(to.Url, "://*", "://"+s.host(), 1))
	if err != nil || u.Scheme != "https" {
		return errors.New("vCenter gave no HTTPS address to upload the disk to")
	}
	ctx, cancel := context.WithTimeout(ctx, imageDeadline)
	defer cancel()
	body := &countingReader{Reader: io.NewSectionReader(disk, 0, disk.Size())}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), body)
	if err != nil {
		return err
	}
	req.ContentLength, req.Close = disk.Size(), true
	req.Header.Set("Content-Type", "application/x-vnd.vmware-streamVmdk")
	var connected atomic.Bool
	connect := func(ctx context.Context, _, address string) (net.Conn, error) {
		conn, err := s.env.Dialer.DialTLS(ctx, address, s.hostTLS(u, to))
		if err != nil {
			return nil, err
		}
		connected.Store(true)
		return conn, nil
	}
	client := http.Client{Jar: s.client.Jar, Transport: s.env.Dialer.Guard(&http.Transport{DialTLSContext: connect}, dial.MaxReply)}
	done := make(chan error, 1)
	go func() {
		res, err := client.Do(req)
		if err == nil {
			if _ = res.Body.Close(); res.StatusCode/100 != 2 {
				err = refusedUpload(res.Status)
			}
		} else if inner, ok := errors.AsType[*url.Error](err); ok {
			err = inner.Err // the URL holds the lease's ticket
		}
		done <- err
	}()
	say("uploading the disk to " + u.Hostname())
	tick := time.NewTicker(5 * time.Second)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			percent := min(body.count.Load()*100/max(disk.Size(), 1), 99)
			say(fmt.Sprintf("uploading the disk to %s, %d%%", u.Hostname(), percent))
			_, _ = methods.HttpNfcLeaseProgress(ctx, s, &types.HttpNfcLeaseProgress{This: lease, Percent: int32(percent)}) // a lost lease fails the upload
		case err := <-done:
			if _, refused := errors.AsType[refusedUpload](err); err == nil || refused {
				return err
			} else if connected.Load() {
				return unreachableError{fmt.Errorf("upload the disk to %s: %w", u.Hostname(), err)}
			}
			const fix = "let this computer resolve that name and reach its port 443; " +
				"or deploy the OVA in vCenter yourself, convert it to a template, and name that in talos.image"
				// Not wrapped: an untrusted certificate here is no reason to pin another for the vCenter.
			return hint.Errorf(fix, "cannot reach the ESXi host %s, which takes the upload: %s", u.Hostname(), err.Error())
		}
	}
}

// hostTLS trusts the certificate that vCenter vouches for.
func (s *session) hostTLS(u *url.URL, to types.HttpNfcLeaseDeviceUrl) *tls.Config {
	pin := ""
	if u.Host == s.host() {
		pin = string(s.pin)
	}
	config := s.env.Dialer.TLS(u.Hostname(), pin)
	otherwise := config.VerifyConnection
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if vouches(to, state.PeerCertificates[0].Raw) {
			return nil
		}
		return otherwise(state)
	}
	return config
}

// vouches reports whether a lease names a certificate: by SHA-1 or SHA-256, or from vCenter 9 by giving it whole.
func vouches(to types.HttpNfcLeaseDeviceUrl, certificate []byte) bool {
	if block, _ := pem.Decode([]byte(to.SslCertificate)); block != nil && bytes.Equal(block.Bytes, certificate) {
		return true
	}
	sums := []string{fmt.Sprintf("%X", sha1.Sum(certificate)), fmt.Sprintf("%X", sha256.Sum256(certificate))}
	return slices.Contains(sums, strings.ToUpper(strings.ReplaceAll(to.SslThumbprint, ":", "")))
}
