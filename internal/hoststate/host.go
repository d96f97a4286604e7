package hoststate

// Host is how the kernel and the host's services are set up to leave CPUs alone.
type Host struct{}
