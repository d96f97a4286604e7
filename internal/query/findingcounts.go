package query

import (
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

// FindingCounts counts some findings by their severity.
type FindingCounts struct {
	// Findings counts them all, notes included.
	Findings int `json:"findings"`
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
	// FaultsOmitted is set if an agent has left out findings that may be errors or warnings.
	FaultsOmitted bool `json:"faultsOmitted,omitempty"`
}

// CountFindings counts the findings.
func CountFindings(findings []kubelet.Finding) (counts FindingCounts) {
	for _, finding := range findings {
		counts.Count(finding.Severity)
	}
	return counts
}

// Count counts one more finding.
func (c *FindingCounts) Count(severity kubelet.Severity) {
	c.Findings++
	switch severity {
	case kubelet.SeverityError:
		c.Errors++
	case kubelet.SeverityWarning:
		c.Warnings++
	}
}

// Add adds other counts to these.
func (c *FindingCounts) Add(other FindingCounts) {
	c.Findings += other.Findings
	c.Errors += other.Errors
	c.Warnings += other.Warnings
	c.FaultsOmitted = c.FaultsOmitted || other.FaultsOmitted
}

// Faults spells the errors and warnings: "1 error and 2 warnings". It is empty if there are none.
func (c FindingCounts) Faults() string {
	switch {
	case c.Errors > 0 && c.Warnings > 0:
		return words.Count(c.Errors, "error") + " and " + words.Count(c.Warnings, "warning")
	case c.Errors > 0:
		return words.Count(c.Errors, "error")
	case c.Warnings > 0:
		return words.Count(c.Warnings, "warning")
	default:
		return ""
	}
}
