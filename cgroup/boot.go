package cgroup

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

const cpuDir = "sys/devices/system/cpu"

// IsolationArguments returns those of the kernel's arguments that keep work off some CPUs.
func IsolationArguments(host fs.FS) []string {
	commandLine := content(portableTree{host, "proc"}, "cmdline")
	return slices.DeleteFunc(strings.Fields(string(commandLine)), func(argument string) bool {
		switch name, _ := splitArgument(argument); name {
		case "isolcpus", "nohz_full", "irqaffinity", "systemd.cpu_affinity", "tuned.non_isolcpus":
			return false
		default:
			return true
		}
	})
}

// splitArgument allows for what the kernel allows: quotes, and a hyphen in place of an underscore.
func splitArgument(argument string) (name, value string) {
	name, value, _ = strings.Cut(strings.ReplaceAll(argument, `"`, ""), "=")
	return strings.ReplaceAll(name, "-", "_"), value
}

// readBoot prefers the lists in sysfs, which are those that the kernel has accepted. Its arguments may
// spell a list in ways that only the kernel reads, such as 2-N or 0-63:2/4, and such a list is left out.
func readBoot(host fs.FS) hoststate.Boot {
	cpus := portableTree{host, cpuDir}
	boot := hoststate.Boot{Unbalanced: idSet(cpus, "isolated"), Tickless: idSet(cpus, "nohz_full")}
	boot.Isolated = boot.Unbalanced
	arguments := IsolationArguments(host)
	for _, argument := range arguments {
		name, value := splitArgument(argument)
		// The flags of isolcpus, such as managed_irq, come before its list.
		list, _ := kubelet.ParseIDSet(strings.TrimLeft(value, "abcdefghijklmnopqrstuvwxyz_,"))
		switch name {
		case "isolcpus":
			boot.Isolated = boot.Isolated.Union(list)
		case "systemd.cpu_affinity":
			boot.ServiceCPUs = boot.ServiceCPUs.Union(list)
		case "tuned.non_isolcpus":
			// TuneD's profile cpu-partitioning gives the same CPUs to CPUAffinity= in systemd's configuration.
			boot.ServiceCPUs = boot.ServiceCPUs.Union(kubelet.IDsOfMask(value))
		}
	}
	boot.AsksIsolation = len(arguments) > 0 || !boot.Isolated.IsEmpty() || !boot.Tickless.IsEmpty()
	return boot
}

// idSet is empty for a file that is missing or holds no list. An unset nohz_full reads "(null)".
func idSet(from tree, name string) kubelet.IDSet {
	ids, _ := kubelet.ParseIDSet(string(content(from, name)))
	return ids
}
