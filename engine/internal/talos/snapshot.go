package talos

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
)

// Snapshot writes etcd's database to w. Only a SnapshotCheck tells whether it came whole.
func (n *Node) Snapshot(ctx context.Context, w io.Writer) error {
	stream, err := n.api.EtcdSnapshot(ctx, &machineapi.EtcdSnapshotRequest{})
	if err == nil {
		err = copyStream(w, stream)
	}
	return failed("take an etcd snapshot", err)
}

// EtcdDatabase writes the member's database file to w. It needs no quorum, nor a running etcd.
// Unlike a snapshot, the file ends in no checksum, and may lack the latest writes.
func (n *Node) EtcdDatabase(ctx context.Context, w io.Writer) error {
	stream, err := n.api.Read(ctx, &machineapi.ReadRequest{Path: constants.EtcdDataPath + "/member/snap/db"})
	if err == nil {
		err = copyStream(w, stream)
	}
	return failed("copy etcd's database", err)
}

// SnapshotCheck tells a whole snapshot, which is written to it, from one that was cut or damaged.
type SnapshotCheck struct {
	body hash.Hash
	// tail holds the last bytes so far, which may be the checksum.
	tail []byte
	size int64
}

// NewSnapshotCheck returns one that has seen nothing.
func NewSnapshotCheck() *SnapshotCheck { return &SnapshotCheck{body: sha256.New()} }

func (c *SnapshotCheck) Write(p []byte) (int, error) {
	c.size += int64(len(p))
	c.tail = append(c.tail, p...)
	if body := len(c.tail) - sha256.Size; body > 0 {
		c.body.Write(c.tail[:body])
		c.tail = append(c.tail[:0], c.tail[body:]...)
	}
	return len(p), nil
}

// Size is how many bytes it has seen.
func (c *SnapshotCheck) Size() int64 { return c.size }

// Err is nil if they end in their checksum.
func (c *SnapshotCheck) Err() error {
	if c.size > sha256.Size && c.size%512 == sha256.Size && bytes.Equal(c.body.Sum(nil), c.tail) {
		return nil
	}
	return fmt.Errorf("the etcd snapshot is incomplete: its %d bytes do not end in their checksum", c.size)
}

// UploadSnapshot puts what fill writes where a recovering bootstrap finds it. If fill fails, the upload is not finished.
func (n *Node) UploadSnapshot(ctx context.Context, fill func(io.Writer) error) error {
	const what = "upload the etcd snapshot"
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := n.api.EtcdRecover(ctx)
	if err != nil {
		return failed(what, err)
	}
	w := &upload{stream: stream}
	if err := fill(w); err != nil && w.err == nil {
		return err
	}
	if err = w.err; err == nil || errors.Is(err, io.EOF) { // after EOF, the reply holds the reason
		_, err = stream.CloseAndRecv()
	}
	return failed(what, err)
}

type upload struct {
	stream machineapi.MachineService_EtcdRecoverClient
	err    error
}

func (u *upload) Write(p []byte) (int, error) {
	u.err = u.stream.Send(&common.Data{Bytes: bytes.Clone(p)}) // gRPC may read a message after Send returns
	return len(p), u.err
}
