package kube

import (
	"slices"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// finishJobs lets each job succeed, without a pod, once some node could run it.
func (r *round) finishJobs() {
	for _, job := range r.listed.jobs.read(r) {
		if job.Status.CompletionTime != nil || !slices.ContainsFunc(r.nodes, func(n *core.Node) bool { return fits(&job.Spec.Template.Spec, n, false) }) {
			continue
		}
		job, now := job.DeepCopy(), metav1.Now()
		job.Status = batch.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batch.JobCondition{
			{Type: batch.JobSuccessCriteriaMet, Status: core.ConditionTrue}, {Type: batch.JobComplete, Status: core.ConditionTrue},
		}}
		_, err := r.batch.Jobs(job.Namespace).UpdateStatus(r.ctx, job, metav1.UpdateOptions{})
		r.ok(err)
	}
}
