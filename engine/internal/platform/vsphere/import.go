package vsphere

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/tls"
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

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
)

// importOVA makes a VM of an OVA, at the place of a node that needs it. govmomi's
// own importer cannot mark the VM as it creates it, nor upload through our dialer.
func (s *session) importOVA(ctx context.Context, c *platform.Cluster, n *platform.Node, t *tree, image *ova, say task.Say) (made reference, err error) {
	at, wrong := t.spotOf(s.vcenter, n)
	if wrong != nil {
		return made, wrong
	}
	res, err := methods.CreateImportSpec(ctx, s, &types.CreateImportSpec{
		This: *s.client.ServiceContent.OvfManager, OvfDescriptor: image.descriptor, ResourcePool: at.pool.ref, Datastore: at.datastore.ref,
		Cisp: &types.OvfCreateImportSpecParams{
			OvfManagerCommonParams: types.OvfManagerCommonParams{Locale: "US"},
			EntityName:             templateName(c, n), HostSystem: &at.host.ref, DiskProvisioning: "thin",
			NetworkMapping: []types.OvfNetworkMapping{{Name: "VM Network", Network: at.networks[0].ref}},
		},
	})
	if err != nil {
		return made, err
	}
	if faults := res.Returnval.Error; len(faults) > 0 {
		return made, fmt.Errorf("read the OVA: %w", s.failure(faults[0].Fault, faults[0].LocalizedMessage))
	}
	plan, ok := res.Returnval.ImportSpec.(*types.VirtualMachineImportSpec)
	if !ok {
		return made, errors.New("the OVA does not hold a single VM")
	}
	config := &plan.ConfigSpec
	config.Annotation = "Talos " + string(n.Image.Version) + ", imported by talwiz. Its clones do not depend on it, so it may be deleted."
	config.ExtraConfig = append(config.ExtraConfig, options(map[string]string{markOwner: c.Owner, markImage: n.Image.URL(arch, "ova")})...)
	// With no card, it can be cloned to a host that lacks this network.
	config.DeviceChange = slices.DeleteFunc(config.DeviceChange, func(change types.BaseVirtualDeviceConfigSpec) bool {
		_, isCard := change.GetVirtualDeviceConfigSpec().Device.(types.BaseVirtualEthernetCard)
		return isCard
	})
	started, err := methods.ImportVApp(ctx, s, &types.ImportVApp{This: at.pool.ref, Spec: plan, Folder: &at.folder.ref, Host: &at.host.ref})
	if err != nil {
		return made, err
	}
	lease := started.Returnval
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
			defer cancel()
			_, _ = methods.HttpNfcLeaseAbort(ctx, s, &types.HttpNfcLeaseAbort{This: lease}) // it times out by itself otherwise
		}
	}()
	info, err := s.awaitLease(ctx, lease, say)
	if err != nil {
		return made, err
	}
	for _, item := range res.Returnval.FileItem {
		i := slices.IndexFunc(info.DeviceUrl, func(u types.HttpNfcLeaseDeviceUrl) bool { return u.ImportKey == item.DeviceId })
		if i < 0 || image.members[item.Path] == nil {
			return made, fmt.Errorf("the OVA lacks %s, or vCenter has no place for it", clean(item.Path))
		}
		if err := s.upload(ctx, lease, info.DeviceUrl[i], image.members[item.Path], say); err != nil {
			return made, err
		}
	}
	if _, err = methods.HttpNfcLeaseComplete(ctx, s, &types.HttpNfcLeaseComplete{This: lease}); err != nil {
		return made, err
	}
	return info.Entity, nil
}

func (s *session) awaitLease(ctx context.Context, lease reference, say task.Say) (info types.HttpNfcLeaseInfo, err error) {
	err = task.Poll(ctx, s.env.Deadline(retryDeadline), say, func(ctx context.Context) error {
		found, err := s.read(ctx, []reference{lease}, "state", "info", "error")
		if err != nil {
			return task.Permanent(err)
		}
		if failure := property[types.LocalizedMethodFault](found[0], "error"); failure.Fault != nil {
			return task.Permanent(s.failure(failure.Fault, failure.LocalizedMessage))
		}
		if info = property[types.HttpNfcLeaseInfo](found[0], "info"); property[types.HttpNfcLeaseState](found[0], "state") != types.HttpNfcLeaseStateReady {
			return errors.New("preparing the import")
		}
		return nil
	})
	return info, err
}

// refusedUpload is the status with which a host answered.
type refusedUpload string

func (r refusedUpload) Error() string { return "the ESXi host refused the disk: " + clean(string(r)) }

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
	client := http.Client{Jar: s.client.Jar, Transport: &http.Transport{DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
		conn, err := s.env.Dialer.DialTLS(ctx, address, s.hostTLS(u, to.SslThumbprint))
		if err != nil {
			return nil, err
		}
		connected.Store(true)
		return conn, nil
	}}}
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
			// Not wrapped: an untrusted certificate here is no reason to pin another for the vCenter.
			return hint.Errorf("let this computer resolve that name and reach its port 443; or deploy the OVA in vCenter yourself, convert it to a template, and name that in talos.image",
				"reach the ESXi host %s, which takes the upload: %s", u.Hostname(), err.Error())
		}
	}
}

// hostTLS trusts the certificate that vCenter vouches for. It names one by SHA-1, or in newer releases by SHA-256.
func (s *session) hostTLS(u *url.URL, thumbprint string) *tls.Config {
	pin := ""
	if u.Host == s.host() {
		pin = string(s.pin)
	}
	config := s.env.Dialer.TLS(u.Hostname(), pin)
	otherwise := config.VerifyConnection
	config.VerifyConnection = func(state tls.ConnectionState) error {
		raw := state.PeerCertificates[0].Raw
		sums := []string{fmt.Sprintf("%X", sha1.Sum(raw)), fmt.Sprintf("%X", sha256.Sum256(raw))}
		if slices.Contains(sums, strings.ToUpper(strings.ReplaceAll(thumbprint, ":", ""))) {
			return nil
		}
		return otherwise(state)
	}
	return config
}
