package machine

import (
	"io/fs"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cadvisor/lib/utils/sysfs"

	"github.com/numascout/numascout/kubelet"
)

const (
	// strayNode is a made-up NUMA node for online CPUs that are in none, which cadvisor would miss.
	strayNode = kubelet.MaxID + 1
	// unknownSocket is not -1, which is a real socket on POWER7.
	unknownSocket = math.MinInt32
)

// The bounds on digits keep every size in bytes within an int64.
var (
	memTotalLine = regexp.MustCompile(`MemTotal: *\d{1,15} kB`)
	distanceRow  = regexp.MustCompile(`^\d{1,9}( \d{1,9})*$`)
	poolName     = regexp.MustCompile(`^hugepages-([1-9]\d{0,8})kB$`)
)

// sysFS shows cadvisor a host under any root. One bad file makes cadvisor log a warning or give
// up on the whole machine, so every answer is well formed and a marker stands for "unknown".
type sysFS struct {
	sysfs.SysFs // nil: GetNodesInfo calls only the methods below
	files       files
	// flat is set for a kernel without NUMA, which is shown as one node 0.
	flat      bool
	cpus      map[int][]int // by NUMA node
	hasMemory map[int]bool
	coreIDs   map[coreKey]int
}

// coreKey tells the cores of a socket apart. Neither part does so alone: dies repeat core ids,
// and AMD's compute units call two cores siblings.
type coreKey struct{ id, siblings string }

func newSysFS(f files, online kubelet.IDSet) *sysFS {
	s := &sysFS{files: f, cpus: map[int][]int{}, hasMemory: map[int]bool{}, coreIDs: map[coreKey]int{}}
	left := online
	nodes := f.numbered(nodeDir, "node")
	claim := func(node int, cpus kubelet.IDSet) {
		s.cpus[node], left = append(s.cpus[node], cpus.Intersection(left).List()...), left.Difference(cpus)
	}
	// The links come first, as some firmware has every node's list claim all CPUs.
	for _, id := range nodes {
		claim(id, kubelet.NewIDSet(f.numbered(nodePath(id), "cpu")...))
	}
	for _, id := range nodes {
		if !left.IsEmpty() {
			claim(id, f.cpus(nodePath(id)+"/cpulist", nodePath(id)+"/cpumap"))
		}
	}
	s.flat = len(s.cpus) == 0
	if s.flat {
		s.cpus[0] = left.List()
	} else if !left.IsEmpty() {
		s.cpus[strayNode] = left.List()
	}
	return s
}

func nodePath(id int) string { return nodeDir + "/node" + strconv.Itoa(id) }

// idOf reads back the id in a path that nodePath or cpuPath made.
func idOf(dir string) int {
	id, _ := strconv.Atoi(dir[strings.LastIndexAny(dir, "eu")+1:])
	return id
}

func (s *sysFS) GetNodesPaths() (paths []string, _ error) {
	for _, id := range slices.Sorted(maps.Keys(s.cpus)) {
		paths = append(paths, nodePath(id))
	}
	return paths, nil
}

func (s *sysFS) GetCPUsPaths(node string) (paths []string, _ error) {
	for _, cpu := range s.cpus[idOf(node)] {
		paths = append(paths, cpuPath(cpu))
	}
	return paths, nil
}

func (s *sysFS) IsCPUOnline(string) bool { return true }

func (s *sysFS) siblings(cpu string) kubelet.IDSet {
	if list := s.files.cpus(cpu+"/topology/thread_siblings_list", cpu+"/topology/thread_siblings"); !list.IsEmpty() {
		return list
	}
	return s.files.cpus(cpu+"/topology/core_cpus_list", cpu+"/topology/core_cpus")
}

// topologyID reads an id that a core's threads share, from a sibling if need be.
func (s *sysFS) topologyID(cpu, name string) (id int, known bool) {
	id, known = s.files.number(cpu + "/topology/" + name)
	if known {
		return id, true
	}
	for _, sibling := range s.siblings(cpu).List() {
		id, known = s.files.number(cpuPath(sibling) + "/topology/" + name)
		if known {
			return id, true
		}
	}
	return 0, false
}

func (s *sysFS) GetCoreID(cpu string) (string, error) {
	key := coreKey{siblings: s.siblings(cpu).String()}
	if id, known := s.topologyID(cpu, "core_id"); known {
		key.id = strconv.Itoa(id)
	} else if key.siblings == "" {
		key.id = cpu
	}
	if _, seen := s.coreIDs[key]; !seen {
		s.coreIDs[key] = len(s.coreIDs)
	}
	return strconv.Itoa(s.coreIDs[key]), nil
}

func (s *sysFS) GetCPUPhysicalPackageID(cpu string) (string, error) {
	id, known := s.topologyID(cpu, "physical_package_id")
	if !known {
		id = unknownSocket
	}
	return strconv.Itoa(id), nil
}

// The siblings in coreKey already keep s390x's books and drawers apart.
func (s *sysFS) GetBookID(string) (string, error)   { return "", nil }
func (s *sysFS) GetDrawerID(string) (string, error) { return "", nil }

// GetCaches offers none: see l3Groups.
func (s *sysFS) GetCaches(int) ([]fs.FileInfo, error) { return nil, nil }

func (s *sysFS) GetMemInfo(node string) (string, error) {
	file := node + "/meminfo"
	if s.flat {
		file = "proc/meminfo"
	}
	line := memTotalLine.FindString(s.files.text(file))
	if line == "" {
		return "MemTotal: 0 kB", nil
	}
	s.hasMemory[idOf(node)] = true
	return line, nil
}

func (s *sysFS) GetDistances(node string) (string, error) {
	if row := s.files.text(node + "/distance"); distanceRow.MatchString(row) {
		return row, nil
	}
	return "0", nil
}

func (s *sysFS) poolDir(nodePools string) string {
	if s.flat {
		return "sys/kernel/mm/hugepages"
	}
	return path.Clean(nodePools)
}

func (s *sysFS) GetHugePagesInfo(dir string) (pools []fs.FileInfo, _ error) {
	entries, _ := fs.ReadDir(s.files.host, s.poolDir(dir))
	for _, entry := range entries {
		match := poolName.FindStringSubmatch(entry.Name())
		if match == nil {
			continue
		}
		pageKiB, _ := strconv.ParseInt(match[1], 10, 64)
		pages, known := s.files.number(path.Join(s.poolDir(dir), entry.Name(), "nr_hugepages"))
		if info, err := entry.Info(); err == nil && known && pages >= 0 && int64(pages)*pageKiB <= math.MaxInt64>>10 {
			pools = append(pools, info)
		}
	}
	return pools, nil
}

func (s *sysFS) GetHugePagesNr(dir, pool string) (string, error) {
	pages, _ := s.files.number(path.Join(s.poolDir(dir), pool, "nr_hugepages"))
	return strconv.Itoa(pages), nil
}
