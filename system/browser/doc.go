// Package browser tests roomlink in headless Chromium, against native peers on a
// LAN of network namespaces. Its tests need the system tag, root, ip and chromium.
package browser
