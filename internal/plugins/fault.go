package plugins

import (
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/numascout/numascout/internal/render"
)

// fault is why a plugin is set aside. The zero value is none.
type fault struct {
	// Kind goes into the condition, where it must not change while the fault lasts.
	Kind   faultKind `json:"kind"`
	Detail string    `json:"detail"`
}

type faultKind string

const (
	gone         faultKind = "is gone"
	hangs        faultKind = "hangs"
	fails        faultKind = "answers with an error"
	floods       faultKind = "floods"
	invalid      faultKind = "sends an invalid answer"
	doesNotFit   faultKind = "does not fit in the object"
	unregistered faultKind = "cannot be registered"
)

func (f fault) String() string {
	if f.Kind == "" {
		return ""
	}
	return string(f.Kind) + ": " + f.Detail
}

// newFault keeps the cause, which may quote the plugin, to one short line.
func newFault(kind faultKind, cause, remedy string) fault {
	return fault{kind, render.Text(fmt.Sprintf("%.400s", cause)) + "; " + remedy}
}

func goneFault() fault {
	return newFault(gone, "nothing listens on its socket", "start it again, or wait until it is forgotten")
}

func doesNotFitFault() fault {
	return newFault(doesNotFit, fmt.Sprintf("all plugins together may add %d KiB, and only %d KiB outside zones and node metrics",
		maxTotalBytes>>10, maxSharedBytes>>10), "have it report less, or raise its priority")
}

func invalidFault(cause string) fault {
	return newFault(invalid, cause, "correct the plugin; docs/plugins.md has the rules")
}

func callFault(method string, err error) fault {
	switch failure := status.Convert(err); {
	case failure.Code() == codes.DeadlineExceeded:
		return newFault(hangs, method+" got no answer in time", "read the plugin's log, or restart it")
	case failure.Code() == codes.ResourceExhausted && strings.Contains(failure.Message(), "larger than max"):
		return invalidFault(errTooLarge().Error())
	default:
		return newFault(fails, method+": "+failure.Message(), "read the plugin's log")
	}
}

func errTooLarge() error { return fmt.Errorf("the answer is larger than %d KiB", maxAnswerBytes>>10) }
