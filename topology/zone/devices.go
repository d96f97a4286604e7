package zone

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/numascout/numascout/api/cnr"
)

// IsDeviceType reports whether a device's zone may have that type. It may not pass for a part of
// the machine that schedulers count on.
func IsDeviceType(zoneType cnr.ZoneType) bool {
	reserved := slices.ContainsFunc([]cnr.ZoneType{cnr.ZoneSocket, cnr.ZoneNUMA, cnr.ZoneL3, TypeMachine}, func(t cnr.ZoneType) bool {
		return strings.EqualFold(string(t), string(zoneType))
	})
	return zoneType != "" && !reserved && len(validation.IsValidLabelValue(string(zoneType))) == 0
}
