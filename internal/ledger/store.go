package ledger

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// Name is the ConfigMap's name.
	Name = "quotamark-ledger"
	key  = "ledger.json"
)

// ErrConflict means that someone else wrote the ledger after the Book was read.
var ErrConflict = errors.New("the ledger has changed")

// Store reads and writes the ledger on the API server.
type Store struct{ ConfigMaps ConfigMaps }

// ConfigMaps is the part of client-go that a Store needs.
type ConfigMaps interface {
	Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error)
	Create(context.Context, *corev1.ConfigMap, metav1.CreateOptions) (*corev1.ConfigMap, error)
	Update(context.Context, *corev1.ConfigMap, metav1.UpdateOptions) (*corev1.ConfigMap, error)
}

// Read returns an empty Book if there is no ledger yet.
func (s Store) Read(ctx context.Context) (*Ledger, error) {
	stored, err := s.ConfigMaps.Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &Ledger{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the ledger: %w", err)
	}
	return Parse(stored)
}

// Parse reads the ledger from its ConfigMap.
func Parse(stored *corev1.ConfigMap) (*Ledger, error) {
	book := &Ledger{stored: stored}
	data, ok := stored.Data[key]
	if !ok {
		return book, nil
	}
	if err := book.decode([]byte(data)); err != nil {
		return nil, fmt.Errorf("cannot read the ledger: ConfigMap %s/%s: %s: %w", stored.Namespace, Name, key, err)
	}
	return book, nil
}

// Write stores a Book if the ledger is still the one that it was read from, and
// moves the Book to the new version.
func (s Store) Write(ctx context.Context, book *Ledger) error {
	data, err := book.encodeWithin()
	if err != nil {
		return err
	}
	next := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: Name}, Data: map[string]string{key: string(data)}}
	if book.stored == nil {
		next, err = s.ConfigMaps.Create(ctx, next, metav1.CreateOptions{})
	} else {
		next.ObjectMeta = book.stored.ObjectMeta
		next, err = s.ConfigMaps.Update(ctx, next, metav1.UpdateOptions{})
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err) && book.stored != nil:
		return ErrConflict
	case err != nil:
		return fmt.Errorf("cannot write the ledger: %w", err)
	}
	book.stored = next
	return nil
}
