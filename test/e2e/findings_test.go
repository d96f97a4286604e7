//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// lacks returns an error if the text lacks one of the parts, however its lines are wrapped.
func lacks(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			return fmt.Errorf("%q is not in:\n%s", part, text)
		}
	}
	return nil
}

// awaitKind waits for a finding of the kind that has each of the texts somewhere.
func (l *lab) awaitKind(kind kubelet.FindingKind, texts ...string) kubelet.Finding {
	l.Helper()
	return l.awaitPresence(true, kind, texts)
}

// awaitKindCleared waits until there is no such finding.
func (l *lab) awaitKindCleared(kind kubelet.FindingKind, texts ...string) {
	l.Helper()
	l.awaitPresence(false, kind, texts)
}

func (l *lab) awaitPresence(want bool, kind kubelet.FindingKind, texts []string) (found kubelet.Finding) {
	l.Helper()
	matches := func(finding kubelet.Finding) bool {
		return finding.Kind == kind && lacks(fmt.Sprintf("%+v", finding), texts...) == nil
	}
	l.awaitCNR(fmt.Sprintf("%s %q is found=%t", kind, texts, want), func(object *cnr.CustomNodeResource) error {
		node, err := codec.FromCNR(object)
		at := slices.IndexFunc(node.Findings, matches)
		if (at >= 0) != want {
			return errors.Join(err, fmt.Errorf("the findings are %+v", node.Findings))
		}
		if at >= 0 {
			found = node.Findings[at]
		}
		return err
	})
	return found
}

// forbidFindings fails the test if any version of the CustomNodeResource has had a false alarm, as isFalse judges.
func (l *lab) forbidFindings(isFalse func(kubelet.Finding) bool) {
	l.Helper()
	versions, _ := l.history.versions(l)
	for _, version := range versions {
		node, err := codec.FromCNR(&version)
		l.must(err)
		for _, finding := range node.Findings {
			if isFalse(finding) {
				l.Errorf("version %s has a false alarm: %+v", version.ResourceVersion, finding)
			}
		}
	}
}
