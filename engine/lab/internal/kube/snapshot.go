package kube

import (
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Snapshot is the objects of the built-in API at one moment.
type Snapshot struct {
	Revision int
	Objects  map[string][]*unstructured.Unstructured // by resource
}

// Snapshot returns what the built-in API holds, as JSON. That of the real
// programs is out of its reach, so their snapshot holds no objects.
func (c *Cluster) Snapshot() ([]byte, error) {
	snapshot := Snapshot{Objects: map[string][]*unstructured.Unstructured{}}
	if s := c.store; s != nil {
		s.mu.Lock()
		snapshot.Revision = s.revision
		for k, o := range s.objects {
			snapshot.Objects[k.resource] = append(snapshot.Objects[k.resource], o)
		}
		s.mu.Unlock()
	}
	return json.Marshal(snapshot)
}

// ReadSnapshot decodes what Cluster.Snapshot returned.
func ReadSnapshot(data []byte) (*Snapshot, error) {
	var snapshot Snapshot
	if err := json.Unmarshal(data, &snapshot); err != nil || len(snapshot.Objects[namespaces]) == 0 {
		return nil, errors.New("invalid database")
	}
	return &snapshot, nil
}

func (s *store) restore(snapshot *Snapshot) {
	clear(s.objects)
	for resource, objects := range snapshot.Objects {
		for _, o := range objects {
			s.objects[key{resource, o.GetNamespace(), o.GetName()}] = o
		}
	}
	s.revision, s.history = snapshot.Revision, nil
	s.refreshKinds()
}
