// Package workers tests deploy/workers in workerd, Cloudflare's runtime, beside
// the Go server. Its tests have the build tag "system", and need Linux and
// this step first:
//
//	npm ci --prefix system/workers
package workers
