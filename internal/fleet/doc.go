// Package fleet answers questions about many nodes, counting with the predictor in admission.
// It does no I/O: package source reads a cluster or a file into a Fleet.
package fleet
