package proxy

import (
	"sync"

	"google.golang.org/protobuf/proto"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
)

// answers remembers what the server has said to the two calls that cluster-autoscaler makes for every node in every
// loop, so that those do not take two hops. An answer is repeated only for a group that the guard has read in this
// loop, so without limits every call is passed on. It is safe for concurrent use.
type answers struct {
	mu sync.Mutex
	// groups holds what the guard has read since the last Refresh, by ID.
	groups map[string]*groupAnswers
	// confirmed holds, by provider ID, the group that the server has named for a node. It lasts from one loop to the
	// next while that group lists the instance. previous is its value in the last loop.
	confirmed, previous map[string]string
}

type groupAnswers struct {
	forNode   *pb.NodeGroupForNodeResponse
	instances map[string]bool
	options   *options
}

// options is one call of NodeGroupGetOptions.
type options struct {
	request  *pb.NodeGroupAutoscalingOptionsRequest
	response *pb.NodeGroupAutoscalingOptionsResponse
	err      error
}

func (a *answers) startLoop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.groups = nil
	a.previous, a.confirmed = a.confirmed, make(map[string]string, len(a.confirmed))
}

// setGroups takes a listing of the groups. Only the loop's first counts, as in cluster-autoscaler's own cache.
func (a *answers) setGroups(listed []*pb.NodeGroup) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.groups != nil || a.confirmed == nil {
		return
	}
	a.groups = make(map[string]*groupAnswers, len(listed))
	for _, group := range listed {
		a.groups[group.Id] = &groupAnswers{forNode: &pb.NodeGroupForNodeResponse{NodeGroup: group}}
	}
}

func (a *answers) setInstances(id string, listed []*pb.Instance) {
	instances := make(map[string]bool, len(listed))
	for _, instance := range listed {
		instances[instance.Id] = true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if group := a.groups[id]; group != nil {
		group.instances = instances
	}
}

// groupOf returns the answer for a node, or nil if the server must be asked.
func (a *answers) groupOf(providerID string) *pb.NodeGroupForNodeResponse {
	a.mu.Lock()
	defer a.mu.Unlock()
	id := a.previous[providerID]
	if group := a.groups[id]; group != nil && group.instances[providerID] {
		a.confirmed[providerID] = id
		return group.forNode
	}
	return nil
}

// setGroupOf takes the server's answer for a node. It keeps only one that says exactly what the listing does.
func (a *answers) setGroupOf(providerID string, response *pb.NodeGroupForNodeResponse) {
	a.mu.Lock()
	defer a.mu.Unlock()
	id := response.GetNodeGroup().GetId()
	if group := a.groups[id]; group != nil && proto.Equal(response, group.forNode) {
		a.confirmed[providerID] = id
	}
}

// optionsFor returns this loop's answer to the same request, or nil.
func (a *answers) optionsFor(request *pb.NodeGroupAutoscalingOptionsRequest) *options {
	a.mu.Lock()
	defer a.mu.Unlock()
	if group := a.groups[request.GetId()]; group != nil && group.options != nil &&
		proto.Equal(group.options.request, request) {
		return group.options
	}
	return nil
}

func (a *answers) setOptions(call *options) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if group := a.groups[call.request.GetId()]; group != nil {
		group.options = call
	}
}
