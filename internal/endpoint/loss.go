package endpoint

import "encoding/binary"

const (
	dtlsApplicationData = 23
	dtlsHeaderBytes     = 13
	// lossWindow is about how many recent packets the estimate covers.
	lossWindow = 1024
)

// lossMeter estimates loss from the gaps in DTLS record numbers, which are not
// encrypted.
type lossMeter struct {
	highest            uint64
	seen               uint64 // as bits, counting down from highest
	expected, received uint64
}

// observe counts a packet, and reports whether it is a repeat.
func (m *lossMeter) observe(packet []byte) (repeat bool) {
	if len(packet) < dtlsHeaderBytes || packet[0] != dtlsApplicationData {
		return false
	}
	number := binary.BigEndian.Uint64(packet[3:]) // epoch and sequence number
	switch {
	case m.highest == 0 || number > m.highest+lossWindow || number+lossWindow < m.highest:
		m.highest, m.seen = number, 0
		m.expected++
	case number > m.highest:
		m.expected += number - m.highest
		m.highest, m.seen = number, m.seen<<(number-m.highest)
	case m.seen>>(m.highest-number)&1 != 0:
		return true
	}
	m.seen |= 1 << (m.highest - number)
	if m.received++; m.expected > lossWindow {
		m.expected, m.received = m.expected/2, m.received/2
	}
	return false
}

func (m *lossMeter) fraction() float64 {
	if m.received >= m.expected {
		return 0
	}
	return 1 - float64(m.received)/float64(m.expected)
}
