package rightsize

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/query/rightsize/inputs"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

const (
	// scrapeGrace is how long a running pod may go without a sample before it counts as not measured.
	scrapeGrace = 30 * time.Minute
	// maxUnmeasuredPercent is how many of a workload's pods may lack data, if it is still to get a raise.
	maxUnmeasuredPercent = 10
	// A pod that ended with fewer samples than this has a 95th percentile that shows only its start.
	fewSamples = 20
	// CPU usage is flat if its mean is at least this share of its 95th percentile.
	flatShare = 0.95
)

// measurement is what is known of one container beyond the figures in its Container.
type measurement struct {
	// tooLittle says why the container gets no advice.
	tooLittle string
	isFlat    bool
	// isPartial is set if a running pod has no data. That pod may be the busiest.
	isPartial bool
	// oomKilled names a container of the same workload that has been OOM-killed.
	oomKilled string
	// knowsThrottling is set if the source would show that the container is throttled.
	knowsThrottling bool
}

// measure takes the usage from the best source that there is. It returns one measurement for each container.
func (s *subject) measure() []measurement {
	measureOne := s.measureSample
	switch {
	case s.History != nil:
		measureOne = s.measureHistory
	case s.vpa != nil && len(s.vpa.Status.Recommendation.Containers) > 0:
		measureOne = s.measureVPA
	}
	measurements := make([]measurement, len(s.advice.Containers))
	killed := s.oomKilledContainers()
	for i := range measurements {
		container := &s.advice.Containers[i]
		container.OOMKilled = slices.Contains(killed, container.Name)
		measurements[i] = measureOne(container)
		if len(killed) > 0 {
			measurements[i].oomKilled = killed[0]
		}
	}
	return measurements
}

// oomKilledContainers returns sorted names, those of init containers included, from all pods that the workload has had.
func (s *subject) oomKilledContainers() []string {
	names := slices.Clone(s.ended[s.Key])
	for _, pod := range slices.Concat(s.pods, s.former) {
		names = append(names, pod.Ref.PodName)
	}
	killed := sets.New[string]()
	for _, name := range names {
		if status := s.Objects.Pod(name); status != nil {
			killed.Insert(status.OOMKilled...)
		}
		if s.History == nil {
			continue
		}
		for container, series := range s.History.Pods[name] {
			if series.OOMKilled {
				killed.Insert(container)
			}
		}
	}
	return sets.List(killed)
}

// seriesOf returns the container's series in the running pods, and in those that have ended.
func (a *advisor) seriesOf(t Target, container string) (running, ended []*inputs.Series) {
	add := func(list []*inputs.Series, pod kubelet.PodName) []*inputs.Series {
		if series := a.History.Pods[pod][container]; series != nil {
			return append(list, series)
		}
		return list
	}
	for _, pod := range t.pods {
		running = add(running, pod.Ref.PodName)
	}
	for _, pod := range t.former {
		ended = add(ended, pod.Ref.PodName)
	}
	for _, pod := range a.ended[t.Key] {
		ended = add(ended, pod)
	}
	return running, ended
}

func (s *subject) measureHistory(container *Container) (m measurement) {
	data := &s.advice.Data
	data.Source = FromPrometheus
	data.Name = s.History.Server
	data.WindowSeconds = int64(s.History.Window.Seconds())
	running, ended := s.seriesOf(s.Target, container.Name)
	all := slices.Concat(running, ended)
	for _, series := range all {
		container.Throttled = container.Throttled || ptr.Deref(series.Throttled, false)
		m.knowsThrottling = m.knowsThrottling || series.Throttled != nil
	}
	if !slices.ContainsFunc(all, func(series *inputs.Series) bool { return series.Samples() > 0 }) {
		return measurement{tooLittle: lackOfSeries}
	}
	typical := all
	if slices.ContainsFunc(all, func(series *inputs.Series) bool { return series.Samples() >= fewSamples }) {
		isBrief := func(series *inputs.Series) bool { return series.Samples() < fewSamples }
		typical = slices.Concat(running, slices.DeleteFunc(slices.Clone(ended), isBrief))
	}
	container.CPU.Usage, m.isFlat = sumUp(all, typical, 1000, func(s *inputs.Series) inputs.Statistics { return s.CPU })
	container.Memory.Usage, _ = sumUp(all, typical, 1, func(s *inputs.Series) inputs.Statistics { return s.Memory })

	covered := min(coverage(all, s.History.Step), s.History.Window)
	data.Seconds = max(data.Seconds, int64(covered.Seconds()))
	data.Pods = max(data.Pods, len(all))
	data.EndedPods = max(data.EndedPods, len(ended))
	m.tooLittle, m.isPartial = s.lackOfPods(func(pod kubelet.PodName) bool {
		series := s.History.Pods[pod][container.Name]
		return series != nil && series.Samples() > 0 && s.History.End.Sub(series.Last) <= scrapeGrace
	})
	m.tooLittle = cmp.Or(s.lackOfTime(covered), m.tooLittle)
	return m
}

// sumUp takes the 95th percentile of the busiest typical pod, since every pod gets the same size.
func sumUp(
	all, typical []*inputs.Series,
	scale float64,
	pick func(*inputs.Series) inputs.Statistics,
) (usage *Usage, isFlat bool) {
	var sumOfMeans, sumOfP95s, samples, p95, peak float64
	for _, series := range all {
		statistics := pick(series)
		weight := float64(series.Samples())
		sumOfMeans += statistics.Mean * weight
		sumOfP95s += statistics.P95 * weight
		samples += weight
		peak = max(peak, statistics.Peak)
	}
	for _, series := range typical {
		p95 = max(p95, pick(series).P95)
	}
	scaled := func(value float64) int64 { return kubelet.ClampAmount(int64(math.Round(value * scale))) }
	usage = &Usage{Mean: scaled(sumOfMeans / samples), P95: scaled(p95), Peak: scaled(peak)}
	return usage, sumOfMeans >= flatShare*sumOfP95s
}

// coverage is the time in which at least one pod was measured. Ten pods that ran for the same hour cover one
// hour. Each pod's samples are taken to lie together, just before its last one.
func coverage(all []*inputs.Series, step time.Duration) (covered time.Duration) {
	latestFirst := slices.Clone(all)
	slices.SortFunc(latestFirst, func(a, b *inputs.Series) int { return b.Last.Compare(a.Last) })
	countedFrom := latestFirst[0].Last
	for _, series := range latestFirst {
		start := series.Last.Add(-time.Duration(series.Samples()) * step)
		if series.Last.Before(countedFrom) {
			countedFrom = series.Last
		}
		if start.Before(countedFrom) {
			covered += countedFrom.Sub(start)
			countedFrom = start
		}
	}
	return covered
}

func (s *subject) lackOfTime(covered time.Duration) string {
	if covered >= s.MinData {
		return ""
	}
	return fmt.Sprintf("the data covers %s, and --min-data asks for %s", Spell(covered), Spell(s.MinData))
}

// lackOfPods passes over the pods that are too new to have been measured.
func (s *subject) lackOfPods(isMeasured func(kubelet.PodName) bool) (tooLittle string, isPartial bool) {
	var missing []string
	for _, pod := range s.pods {
		status := s.Objects.Pod(pod.Ref.PodName)
		isNew := status != nil && s.Now.Sub(status.Created) < scrapeGrace
		if !isNew && pod.Phase == corev1.PodRunning && !isMeasured(pod.Ref.PodName) {
			missing = append(missing, pod.Ref.Name)
		}
	}
	if len(missing) == 0 {
		return "", false
	}
	lack := "there is no recent data for " + words.FirstFew(missing, query.ShortList)
	if len(missing)*100 > len(s.pods)*maxUnmeasuredPercent {
		return lack, true
	}
	s.note("%s", lack)
	return "", true
}

func (s *subject) measureVPA(container *Container) (m measurement) {
	const provided = "RecommendationProvided"
	conditions := s.vpa.Status.Conditions
	var covered time.Duration
	if meta.IsStatusConditionTrue(conditions, provided) {
		since := meta.FindStatusCondition(conditions, provided).LastTransitionTime
		if !since.IsZero() {
			covered = max(s.Now.Sub(since.Time), 0)
		}
	}
	s.advice.Data = Data{Source: FromVPA, Name: s.vpa.Name, Seconds: int64(covered.Seconds())}
	recommendation := s.vpa.RecommendationOf(container.Name)
	if recommendation == nil {
		return measurement{tooLittle: "the VerticalPodAutoscaler has no recommendation for it"}
	}
	for name, resource := range container.resources {
		if _, given := recommendation.Target[name]; given {
			resource.Recommended = new(amountOf(recommendation.Target, name))
		}
	}
	// The target for memory is a percentile of the daily peaks. The upper bound is the nearest thing to the peak.
	if memory := &container.Memory; memory.Recommended != nil && *memory.Recommended < memory.Holds {
		bound := cmp.Or(amountOf(recommendation.UpperBound, corev1.ResourceMemory), memory.Holds)
		memory.Recommended = new(max(*memory.Recommended, min(bound, memory.Holds)))
	}
	for _, condition := range []string{"LowConfidence", "FetchingHistory", "NoPodsMatched", "ConfigUnsupported"} {
		if meta.IsStatusConditionTrue(conditions, condition) {
			return measurement{tooLittle: "the VerticalPodAutoscaler has the condition " + condition}
		}
	}
	return measurement{tooLittle: s.lackOfTime(covered)}
}

func (a *advisor) sampleOf(pod kubelet.PodName, container string) corev1.ResourceList {
	if metrics := a.Objects.Metrics[pod]; metrics != nil {
		for _, sample := range metrics.Containers {
			if sample.Name == container {
				return sample.Usage
			}
		}
	}
	return nil
}

func (s *subject) measureSample(container *Container) (m measurement) {
	measured := 0
	for _, pod := range s.pods {
		sample := s.sampleOf(pod.Ref.PodName, container.Name)
		if sample == nil {
			continue
		}
		measured++
		for name, resource := range container.resources {
			if _, given := sample[name]; given {
				resource.Sample = new(max(ptr.Deref(resource.Sample, 0), amountOf(sample, name)))
			}
		}
	}
	if measured == 0 {
		return measurement{tooLittle: "no VerticalPodAutoscaler has a recommendation for it, and " + s.lackOfSamples()}
	}
	s.advice.Data = Data{Source: FromMetricsAPI, Pods: max(s.advice.Data.Pods, measured)}
	if s.MinData > 0 {
		return measurement{tooLittle: "a single sample is too little data: give --prometheus or " +
			"--prometheus-service, or accept the sample with --min-data 0"}
	}
	m.tooLittle, m.isPartial = s.lackOfPods(func(pod kubelet.PodName) bool { return s.sampleOf(pod, container.Name) != nil })
	return m
}

func (s *subject) lackOfSamples() string {
	return cmp.Or(s.Objects.MetricsProblem, "there is no sample from the metrics API") +
		": give --prometheus or --prometheus-service"
}

// Spell gives a duration in its largest unit, rounded down to one decimal: "6.9 days".
func Spell(duration time.Duration) string {
	unit, noun := time.Minute, "minute"
	switch {
	case duration >= 48*time.Hour:
		unit, noun = 24*time.Hour, "day"
	case duration >= time.Hour:
		unit, noun = time.Hour, "hour"
	}
	tenths := duration / (unit / 10)
	if tenths != 10 {
		noun += "s"
	}
	return fmt.Sprintf("%g %s", float64(tenths)/10, noun)
}
