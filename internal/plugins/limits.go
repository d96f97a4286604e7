package plugins

import "time"

// The limits of one answer.
const (
	maxAnswerBytes = 128 << 10
	maxFields      = 64
	maxZones       = 1024
	maxZoneDepth   = 6
)

// The limits of all plugins together.
const (
	maxPlugins = 32
	maxSockets = 64
	// maxTotalBytes leaves the object well under etcd's 1.5 MiB.
	maxTotalBytes = 256 << 10
	// maxSharedBytes bounds all but zones and metrics. The reporter lists those keys in an
	// annotation, and the API server allows 256 KiB of annotations.
	maxSharedBytes = 48 << 10
)

// A stream that goes past this rate is a flood.
const (
	pushesPerSecond = 10
	pushBurst       = 100
)

// periods are fields so that tests can shorten them.
type periods struct {
	// poll is also how often the directory is read and old answers are dropped.
	poll    time.Duration
	timeout time.Duration
	// retention is how long the last good answer outlives a fault.
	retention time.Duration
	// probation is how long a plugin is not listened to after a flood.
	probation time.Duration
	// startup is the longest that Loaded waits for the plugins that were there at the start.
	startup time.Duration
	// announce is the least time between two calls of changed.
	announce time.Duration
	// settle is the least time between two answers of a plugin, or two readings of the directory.
	settle time.Duration
}

func defaultPeriods() periods {
	return periods{
		poll: 5 * time.Second, timeout: 10 * time.Second, retention: 5 * time.Minute,
		probation: time.Minute, startup: time.Second, announce: time.Second, settle: 50 * time.Millisecond,
	}
}
