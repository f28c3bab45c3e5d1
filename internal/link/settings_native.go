//go:build !js

package link

import (
	"time"

	dtlscurve "github.com/pion/dtls/v3/pkg/crypto/elliptic"
	pionice "github.com/pion/ice/v4"
	"github.com/pion/webrtc/v4"
)

const (
	// dtlsFirstRetry doubles with each repeat, so a slower path costs a few
	// duplicate packets and no more.
	dtlsFirstRetry = 150 * time.Millisecond
	// maxSCTPTimeout bounds the backoff after an outage. It stays above a relayed
	// round trip at 600 ms a leg, plus a delayed acknowledgement.
	maxSCTPTimeout = 2 * time.Second
	// windowStep is what the congestion window gains in a round trip without loss.
	// It still halves on each loss. More is quicker under random loss, and takes
	// more of a shared link from other traffic.
	windowStep = 16 << 10
	// leastWindow is two packets, as in QUIC, and a few updates. With one packet in
	// flight, each would wait 200 ms for its acknowledgement.
	leastWindow = 3000
	// checksPerPair, at 200 ms each, lets a plain peer's relay arrive late.
	checksPerPair = 50
)

// tunedSettings returns the settings of pion's that every link shares.
func tunedSettings() (settings webrtc.SettingEngine) {
	settings.SetNetworkTypes([]webrtc.NetworkType{webrtc.NetworkTypeUDP4, webrtc.NetworkTypeUDP6})
	settings.SetICEMulticastDNSMode(pionice.MulticastDNSModeDisabled)
	settings.SetICETimeouts(0, 0, 0) // The flow sends keepalives and judges liveness.
	settings.SetICEMaxBindingRequests(checksPerPair)
	settings.SetHostAcceptanceMinWait(0)
	settings.SetSrflxAcceptanceMinWait(0)
	settings.SetPrflxAcceptanceMinWait(0)
	// Only a plain peer is chosen for by nomination, which is final.
	settings.SetRelayAcceptanceMinWait(500 * time.Millisecond)
	settings.SetDTLSInsecureSkipHelloVerify(true)                                    // ICE has already proved the address.
	settings.SetDTLSEllipticCurves(dtlscurve.P256, dtlscurve.X25519, dtlscurve.P384) // Go's P-256 is the quickest.
	settings.SetDTLSRetransmissionInterval(dtlsFirstRetry)
	settings.EnableSctpSnap(true)
	settings.EnableSCTPZeroChecksum(true) // DTLS already protects every packet.
	settings.SetSCTPMaxMessageSize(maxSCTPMessage)
	settings.SetSCTPCwndCAStep(windowStep)
	settings.SetSCTPMinCwnd(leastWindow)
	settings.SetSCTPRTOMax(maxSCTPTimeout)
	settings.DetachDataChannels()
	settings.DisableCloseByDTLS(true) // The link closes it, on a goroutine that it owns.
	return settings
}
