package outbox

import "flag"

// Property tests give the same result on every run. -rapid.seed=0 draws a fresh seed.
var _ = flag.Set("rapid.seed", "1")
