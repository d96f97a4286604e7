package plugins

import (
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// fault is why a plugin is set aside. The zero value means that the plugin works.
type fault struct {
	// Kind goes into the condition, where it must not change while the fault lasts.
	Kind   faultKind `json:"kind"`
	Detail string    `json:"detail"`
}

type faultKind string

const (
	noFault      faultKind = ""
	gone         faultKind = "is gone"
	hangs        faultKind = "hangs"
	fails        faultKind = "answers with an error"
	invalid      faultKind = "sends an invalid answer"
	doesNotFit   faultKind = "does not fit in the object"
	unregistered faultKind = "cannot be registered"
)

// Error gives the cause and the remedy. It is empty for the zero fault.
func (f fault) Error() string {
	if f.Kind == noFault {
		return ""
	}
	return string(f.Kind) + ": " + f.Detail
}

// newFault keeps the cause, which may quote the plugin, to one short line.
func newFault(kind faultKind, cause, remedy string) fault {
	return fault{kind, printable(fmt.Sprintf("%.400s", cause)) + "; " + remedy}
}

// printable escapes line breaks and terminal control codes, and leaves quotes and backslashes alone.
func printable(text string) string {
	quoted := strconv.Quote(text)
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(quoted[1 : len(quoted)-1])
}

func goneFault() fault {
	return newFault(gone, "nothing listens on its socket", "start it again, or wait until it is forgotten")
}

func doesNotFitFault() fault {
	cause := fmt.Sprintf("all plugins together may add %d KiB, and only %d KiB outside zones and node metrics",
		maxTotalBytes>>10, maxSharedBytes>>10)
	return newFault(doesNotFit, cause, "have it report less, or raise its priority")
}

func invalidFault(cause string) fault {
	return newFault(invalid, cause, "correct the plugin; docs/reference/reporter-plugins.md has the rules")
}

func callFault(method string, err error) fault {
	switch {
	case status.Code(err) == codes.DeadlineExceeded:
		return newFault(hangs, method+" got no answer in time", "read the plugin's log, or restart it")
	case isTooLarge(err):
		return invalidFault(errTooLarge().Error())
	default:
		return newFault(fails, method+": "+status.Convert(err).Message(), "read the plugin's log")
	}
}

// isTooLarge tells gRPC's limit on a message's size from a plugin's own ResourceExhausted.
func isTooLarge(err error) bool {
	return status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max")
}

func errTooLarge() error { return fmt.Errorf("the answer is larger than %d KiB", maxAnswerBytes>>10) }
