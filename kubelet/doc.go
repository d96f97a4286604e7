// Package kubelet holds the plain data that flows from the sources, through the ledger, to the
// published objects and back. Values are never changed once built, so they are shared freely.
//
// The JSON form of Settings, Books, Finding and Refusal is stored in CustomNodeResources, and
// that of the rest in captures: add fields, but never rename or retype one.
package kubelet
