package e2e

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// network stands between a provider and its API server, and misbehaves when told to.
type network struct {
	// refuse returns the status to answer a request with, or 0 to let it pass.
	refuse  atomic.Pointer[func(*http.Request) int]
	lagging atomic.Bool
	// disturbed is set once a watch may have been broken.
	disturbed atomic.Bool
	watches   sync.Map // *http.Request to context.CancelFunc
}

func (n *network) handle(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if refuse := n.refuse.Load(); refuse != nil {
		if code := (*refuse)(r); code != 0 {
			http.Error(w, "an injected fault", code)
			return
		}
	}
	if r.URL.Query().Get("watch") != "true" {
		next.ServeHTTP(w, r)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	n.watches.Store(r, cancel)
	defer n.watches.Delete(r)
	next.ServeHTTP(laggingWriter{w, ctx.Done(), &n.lagging}, r.WithContext(ctx))
}

func (n *network) answer(refuse func(*http.Request) int) { n.refuse.Store(&refuse) }

func (n *network) cutWatches() {
	n.disturbed.Store(true)
	for _, cancel := range n.watches.Range {
		cancel.(context.CancelFunc)()
	}
}

func (n *network) heal() {
	n.refuse.Store(nil)
	n.lagging.Store(false)
}

type laggingWriter struct {
	http.ResponseWriter
	done    <-chan struct{}
	lagging *atomic.Bool
}

func (w laggingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w laggingWriter) Write(data []byte) (int, error) {
	for w.lagging.Load() {
		select {
		case <-w.done:
			return 0, context.Canceled
		case <-time.After(20 * time.Millisecond):
		}
	}
	return w.ResponseWriter.Write(data)
}
