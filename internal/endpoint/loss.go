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
	expected, received uint64
}

func (m *lossMeter) observe(packet []byte) {
	if len(packet) < dtlsHeaderBytes || packet[0] != dtlsApplicationData {
		return
	}
	number := binary.BigEndian.Uint64(packet[3:]) // epoch and sequence number
	switch {
	case number == m.highest:
		return
	case m.highest == 0 || number > m.highest+lossWindow || number+lossWindow < m.highest:
		m.highest = number
		m.expected++
	case number > m.highest:
		m.expected += number - m.highest
		m.highest = number
	}
	if m.received++; m.expected > lossWindow {
		m.expected, m.received = m.expected/2, m.received/2
	}
}

func (m *lossMeter) fraction() float64 {
	if m.received >= m.expected {
		return 0
	}
	return 1 - float64(m.received)/float64(m.expected)
}
