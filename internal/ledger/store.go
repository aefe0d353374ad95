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
	// dataKey is the ConfigMap's key that holds the JSON document.
	dataKey = "ledger.json"
)

// ErrConflict means that someone else wrote the ledger after it was read.
var ErrConflict = errors.New("the ledger has changed")

// Store reads and writes the ledger on the API server.
type Store struct{ ConfigMaps ConfigMaps }

// ConfigMaps is the part of client-go that a Store needs.
type ConfigMaps interface {
	Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error)
	Create(context.Context, *corev1.ConfigMap, metav1.CreateOptions) (*corev1.ConfigMap, error)
	Update(context.Context, *corev1.ConfigMap, metav1.UpdateOptions) (*corev1.ConfigMap, error)
}

// Read fetches the ledger from the API server. It returns an empty Ledger if the ConfigMap does not exist yet.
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

// Parse decodes the ledger from its ConfigMap. A ConfigMap without the data key is an empty ledger.
func Parse(stored *corev1.ConfigMap) (*Ledger, error) {
	ledger := &Ledger{stored: stored}
	data, ok := stored.Data[dataKey]
	if !ok {
		return ledger, nil
	}
	if err := ledger.decode([]byte(data)); err != nil {
		return nil, fmt.Errorf("cannot read the ledger: ConfigMap %s/%s: %s: %w", stored.Namespace, Name, dataKey, err)
	}
	return ledger, nil
}

// Write stores a Ledger and advances it to the new version. It returns ErrConflict if the ConfigMap was created,
// changed or deleted after the Ledger was read.
func (s Store) Write(ctx context.Context, ledger *Ledger) error {
	data, err := ledger.encodeToFit()
	if err != nil {
		return err
	}
	next := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: Name},
		Data:       map[string]string{dataKey: string(data)},
	}
	if ledger.stored == nil {
		next, err = s.ConfigMaps.Create(ctx, next, metav1.CreateOptions{})
	} else {
		next.ObjectMeta = ledger.stored.ObjectMeta
		next, err = s.ConfigMaps.Update(ctx, next, metav1.UpdateOptions{})
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err) && ledger.stored != nil:
		return ErrConflict
	case err != nil:
		return fmt.Errorf("cannot write the ledger: %w", err)
	}
	ledger.stored = next
	return nil
}
