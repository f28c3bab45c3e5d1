// Package packaging tests roomlink as its users get it: as a module, through go
// install, and from a release archive. Its tests carry the build tag system.
package packaging
