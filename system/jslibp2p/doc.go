// Package jslibp2p tests package gossip against a js-libp2p node. Its test has
// the build tag "system", and needs Node 20 or later and this step first:
//
//	npm ci --prefix system/jslibp2p
package jslibp2p
