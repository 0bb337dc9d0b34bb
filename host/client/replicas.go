package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/holdfast/holdfast/host/api"
)

func replicaPath(dataset, action string) string {
	return datasetPath(dataset) + "/replica/" + action
}

// Replicas returns the host's ends of replicated datasets.
func (c *Client) Replicas(ctx context.Context) ([]api.Replica, error) {
	return list[api.Replica](ctx, c, "/v1/replicas", url.Values{})
}

// PauseReplica stops the sending of a dataset.
func (c *Client) PauseReplica(ctx context.Context, dataset string) (api.Replica, error) {
	return call[api.Replica](ctx, c, request{method: http.MethodPost, path: replicaPath(dataset, "pause")})
}

// ResumeReplica goes on with it.
func (c *Client) ResumeReplica(ctx context.Context, dataset string) (api.Replica, error) {
	return call[api.Replica](ctx, c, request{method: http.MethodPost, path: replicaPath(dataset, "resume")})
}

// ApproveReplica lets through a change that the guard holds.
func (c *Client) ApproveReplica(ctx context.Context, dataset string, approval api.ReplicaApproval) (api.Replica, error) {
	return callOnce[api.Replica](ctx, c, post(replicaPath(dataset, "approve"), approval))
}

// AdoptReplica lets a replica take over a directory that Holdfast did not make.
func (c *Client) AdoptReplica(ctx context.Context, dataset string) (api.Replica, error) {
	return call[api.Replica](ctx, c, request{method: http.MethodPost, path: replicaPath(dataset, "adopt")})
}

// AwaitReplicas returns once every replica has all the changes made before the call.
func (c *Client) AwaitReplicas(ctx context.Context, wait api.ReplicaWait) (api.ReplicasWaited, error) {
	return call[api.ReplicasWaited](ctx, c, post("/v1/replicas/wait", wait))
}
