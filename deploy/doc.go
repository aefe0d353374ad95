// Package deploy has no code. Its tests check the kustomize folders, the Helm chart and the alert rules beside it.
package deploy
