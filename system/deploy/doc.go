// Package deploy tests signal-server as operators run it: under signals, behind
// nginx, with an ACME authority, and from the files in deploy/.
package deploy
