package framework

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ErrNameTaken means that a controller cannot create a child, because an object with another owner has its name.
var ErrNameTaken = errors.New("an object that it does not own has the name that it needs")

// OwnedBy returns the owner references that make owner an object's controller and only owner.
func OwnedBy(owner *unstructured.Unstructured) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
}

// SameOwner reports whether an existing object has the same controller as the wanted one, which must have a controller.
func SameOwner(present, wanted metav1.Object) bool {
	owner := metav1.GetControllerOfNoCopy(present)
	return owner != nil && owner.UID == metav1.GetControllerOfNoCopy(wanted).UID
}
