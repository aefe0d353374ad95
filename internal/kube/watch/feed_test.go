package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

// namespaces lists one namespace, and has a watch that the test feeds.
type namespaces struct {
	watcher *apiwatch.RaceFreeFakeWatcher
	opened  atomic.Bool
}

func (*namespaces) List(context.Context, metav1.ListOptions) (*corev1.NamespaceList, error) {
	return &corev1.NamespaceList{Items: []corev1.Namespace{*namespace("listed")}}, nil
}

func (n *namespaces) Watch(_ context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	if options.SendInitialEvents != nil || n.opened.Swap(true) {
		return nil, errors.New("no such watch")
	}
	return n.watcher, nil
}

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: "2"}}
}

func TestAFeedIsCurrentOnlyWhileItsWatchIsOpenAndAlive(t *testing.T) {
	client, clock := &namespaces{watcher: apiwatch.NewRaceFreeFake()}, clocktesting.NewFakeClock(time.Unix(1e9, 0))
	var names Map[string]
	feed := NewFeed(client, func(ns *corev1.Namespace) string { return ns.Name }, &names)
	feed.clock = clock
	state := func() string {
		return fmt.Sprint(slices.Sorted(slices.Values(names.List())), " current: ", feed.IsCurrent())
	}
	testcheck.Equal(t, "before it runs", "[] current: false", state())
	go feed.Run(t.Context())
	testcheck.Eventually(t, "after the list", "[listed] current: true", state)

	clock.Step(maxSilence)
	testcheck.Equal(t, "after a long silence", "[listed] current: false", state())
	client.watcher.Action(apiwatch.Bookmark, namespace(""))
	testcheck.Eventually(t, "after a bookmark", "[listed] current: true", state)
	client.watcher.Add(namespace("added"))
	client.watcher.Delete(namespace("listed"))
	testcheck.Eventually(t, "after two events", "[added] current: true", state)

	client.watcher.Stop()
	testcheck.Eventually(t, "once it can only list", "[listed] current: false", state)
}
