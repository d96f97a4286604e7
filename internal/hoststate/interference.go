package hoststate

import "github.com/numascout/numascout/kubelet"

// MinInterrupts is how often an interrupt must fire on a CPU, between two readings, to count.
const MinInterrupts = 10

// Focus tells the reader of counters which of the costly ones are worth reading.
type Focus struct {
	// Exclusive is the CPUs that pods hold.
	Exclusive kubelet.IDSet
	// Firing is the interrupts that are already known to fire on those CPUs.
	Firing []Interrupt
	// Services asks for the CPU time of the host's services, which is of use only while something loads exclusive CPUs.
	Services bool
}

// InterruptSample is one reading of an interrupt that has fired since the last reading, or that is in Focus.
type InterruptSample struct {
	Number int
	// Fired is how often it has fired since the last reading, on all CPUs together.
	Fired int64
	// Aimed is the CPUs to which the kernel delivers it.
	Aimed kubelet.IDSet
	// PerCPU is its count since boot, by CPU id. It and Source are read only if the interrupt is aimed at
	// an exclusive CPU on which it is not known to fire.
	PerCPU []uint32
	Source InterruptSource
}

// InterruptSource is the device that raises an interrupt.
type InterruptSource struct {
	// Handler is the name that the driver gave, such as nvme0q3.
	Handler string `json:"handler"`
	// PCI is the device's address. It is empty for a device on another bus.
	PCI string `json:"pci,omitempty"`
}

// Interrupt is a device's interrupt that fires on exclusive CPUs.
type Interrupt struct {
	Number int `json:"number"`
	InterruptSource
	CPUs kubelet.IDSet `json:"cpus"`
}

// Interference is what has been measured to disturb the exclusive CPUs.
type Interference struct {
	// Containers has the containers with exclusive CPUs. It is keyed as UsageSample.Containers is.
	Containers kubelet.Entries[ContainerInterference] `json:"containers,omitempty"`
	// Interrupts is ordered by number. It counts only if InterruptsMeasured is set.
	Interrupts         []Interrupt `json:"interrupts,omitempty"`
	InterruptsMeasured bool        `json:"interruptsMeasured,omitempty"`
}

// PeakMilliCPU returns the most that other tasks used of any container's CPUs, in any interval of the window.
func (i Interference) PeakMilliCPU() (peak int) {
	for _, containers := range i.Containers {
		for _, container := range containers {
			for _, milliCPU := range container.OthersMilliCPU {
				peak = max(peak, milliCPU)
			}
		}
	}
	return peak
}

// ContainerInterference is what disturbs one container.
type ContainerInterference struct {
	// OthersMilliCPU is what other tasks used of the container's CPUs between each two samples of the
	// window, oldest first. The kernel's counters lag, so a value can be negative.
	OthersMilliCPU []int `json:"othersMilliCPU,omitempty"`
	// OwnMilliCPU is what the container's pod used of them between the last two samples.
	OwnMilliCPU int `json:"ownMilliCPU,omitempty"`
	// Services names the host's cgroups that may have run the other tasks, the likeliest first.
	Services []string `json:"services,omitempty"`
	// Throttled is set if a CFS quota has stopped the container lately. It counts only if
	// ThrottlingMeasured is set.
	Throttled          bool `json:"throttled,omitempty"`
	ThrottlingMeasured bool `json:"throttlingMeasured,omitempty"`
}
