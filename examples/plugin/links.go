package main

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/reporterplugin"
)

const pciDevices = "sys/bus/pci/devices"

func report(host fs.FS) (reporterplugin.Report, error) {
	devices, err := fs.ReadDir(host, pciDevices)
	if err != nil {
		return reporterplugin.Report{}, fmt.Errorf("listing PCI devices: %w; check --host-root", err)
	}
	var zones []cnr.Zone
	var narrow []string
	for _, device := range devices {
		read := func(file string) string {
			text, _ := fs.ReadFile(host, pciDevices+"/"+device.Name()+"/"+file)
			return strings.TrimSpace(string(text))
		}
		kind := zoneType(read("class"))
		if kind == "" {
			continue
		}
		// A virtual function, or a device that is not on a link, has no width.
		lanes, _ := strconv.Atoi(read("current_link_width"))
		maxLanes, _ := strconv.Atoi(read("max_link_width"))
		if lanes == 0 {
			continue
		}
		width := fmt.Sprintf("x%d of x%d", lanes, maxLanes)
		// The agent has a zone of this type and name, so the attribute lands there.
		zones = append(zones, cnr.Zone{
			Type:       kind,
			Name:       device.Name(),
			Attributes: []cnr.Attribute{{Name: "example.com/pcie-link", Value: width}},
		})
		if lanes < maxLanes {
			narrow = append(narrow, device.Name()+" runs at "+width)
		}
	}
	condition := cnr.Condition{Type: "PCIeLinksFull", Status: corev1.ConditionTrue, Reason: "AllLanesInUse"}
	if len(narrow) > 0 {
		condition.Status = corev1.ConditionFalse
		condition.Reason = "LanesUnused"
		condition.Message = strings.Join(narrow, ", ")
	}
	return reporterplugin.Report{
		Labels:     map[string]string{"example.com/pcie-links-full": strconv.FormatBool(len(narrow) == 0)},
		Zones:      zones,
		Conditions: []cnr.Condition{condition},
	}, nil
}

// zoneType maps a PCI class code to a type of zone. It returns "" for other kinds of device.
func zoneType(class string) cnr.ZoneType {
	switch {
	case strings.HasPrefix(class, "0x03"):
		return cnr.ZoneGPU
	case strings.HasPrefix(class, "0x02"):
		return cnr.ZoneNIC
	case strings.HasPrefix(class, "0x0108"):
		return cnr.ZoneStorage
	default:
		return ""
	}
}
