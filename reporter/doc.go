// Package reporter reconciles a node's CustomNodeResource and NodeResourceTopology with the desired
// objects that it is given, and records Events. It does not decide what the objects should say.
//
// Each reconciler watches its object, and plans every write from the version that the watch last delivered. A write is
// a JSON merge patch. It carries a resourceVersion precondition, because a merge patch replaces entire lists and could
// otherwise erase another writer's entries. Equal state gives equal bytes, and equal bytes are not written, so an idle
// agent writes nothing.
//
// When the next write is made depends on the case:
//
//   - A change after a quiet period: at once.
//   - A burst of changes: after 50 ms, doubling to 500 ms while the burst lasts.
//   - Another writer's edit or deletion: at once, 8 times in a row; then every 10 s, with an Event that names the
//     writer.
//   - Status 409 or 429: within 1.5 s, and not before Retry-After.
//   - No connection, or status 5xx: within 3 s.
//   - Status 403, or no CRD: within a minute.
//
// Retries start after 0.1 s and double, with jitter.
package reporter
