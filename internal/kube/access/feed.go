package access

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/quotamark/quotamark/internal/kube/rbac"
	"github.com/quotamark/quotamark/internal/kube/watch"
)

// feed is the watch of one resource, and says which of its errors are tolerated.
type feed struct {
	*watch.Feed
	// resource is the resource's name in RBAC, for messages.
	resource string
	// optional is set if Forbidden is tolerated. The feed then counts as empty, and keeps retrying.
	optional bool
	// mayBeAbsent is set if NotFound is tolerated in the same way, because a cluster need not serve the resource.
	mayBeAbsent bool
}

// makeOptional makes the feed tolerate a missing permission, which is logged once. without says what is then lost.
func (f *feed) makeOptional(without string) {
	permission := &rbac.Optional{Permission: "list and watch " + f.resource, Without: without}
	logError := f.OnError
	f.optional = true
	f.OnError = func(ctx context.Context, verb string, err error) {
		if apierrors.IsForbidden(err) {
			permission.Missing(ctx)
		} else if !f.tolerates(err) {
			logError(ctx, verb, err)
		}
	}
}

// tolerates reports whether err makes the feed count as empty instead of failed.
func (f *feed) tolerates(err error) bool {
	return (f.optional && apierrors.IsForbidden(err)) || (f.mayBeAbsent && apierrors.IsNotFound(err))
}

// isUnavailable reports whether the feed's last request failed with an error that it tolerates.
func (f *feed) isUnavailable() bool { return f.tolerates(f.Err()) }

// listOf returns the items in a feed's store. It returns none for a nil or unavailable feed, whatever the store still
// holds.
func listOf[Item any](f *feed, store *watch.Map[Item]) []Item {
	if f == nil || f.isUnavailable() {
		return nil
	}
	return store.List()
}

// failure returns the error of the feed's last request, unless it succeeded or the error is tolerated.
func (f *feed) failure() error {
	err := f.Err()
	if err == nil || f.tolerates(err) {
		return nil
	}
	return fmt.Errorf("cannot watch %s: %w", f.resource, err)
}
