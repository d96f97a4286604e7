package notify

// Signal wakes one goroutine, which receives from it. Wake-ups that are sent while that goroutine
// is busy are merged into one, so none is lost and no sender waits.
type Signal chan struct{}

// NewSignal returns a Signal with no wake-up pending.
func NewSignal() Signal { return make(Signal, 1) }

// Send leaves a wake-up pending. It never blocks, and is safe for concurrent use.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
