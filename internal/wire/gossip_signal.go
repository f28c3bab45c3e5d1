package wire

// readSignal returns the signal in g's payload. Its target need not be a key:
// then it is for nobody.
func (g Gossip) readSignal(values map[string]any, scope Scope) (Signal, error) {
	m := &mapReader{values: values}
	if readKey[string](m, "type") != string(typeSignal) || readKey[string](m, "scope") != string(scope) {
		return Signal{}, malformed("not a signal of this topic's scope")
	}
	signal := Signal{
		Scope: scope, Target: m.peer("target"), Signer: g.Signer,
		Timestamp: g.Timestamp, Nonce: g.Nonce, Signature: g.signature,
	}
	m.values = readKey[map[string]any](m, "message")
	signal.Message.Type = MessageType(readKey[string](m, "type"))
	if signal.Message.Type == Candidate {
		m.values = readKey[map[string]any](m, "candidate")
		signal.Message.Candidate = readCandidate(m)
	} else {
		signal.Message.SDP = readKey[string](m, "sdp")
	}
	if err := m.err(); err != nil {
		return Signal{}, err
	}
	if err := signal.Message.Validate(); err != nil {
		return Signal{}, err
	}
	if normal := signal.digest(); normal != g.signed {
		signal.variant = &signedVariant{normal: normal, signed: g.signed}
	}
	return signal, nil
}

func readCandidate(m *mapReader) ICECandidate {
	candidate := ICECandidate{
		Candidate:        readKey[string](m, "candidate"),
		SDPMid:           readOptional[string](m, "sdpMid"),
		UsernameFragment: readOptional[string](m, "usernameFragment"),
	}
	if m.values["sdpMLineIndex"] != nil {
		candidate.SDPMLineIndex = new(uint64(m.integer("sdpMLineIndex", 0, maxSafeInteger)))
	}
	return candidate
}

// signedVariant lets a Signal verify although its signer left keys out or added
// some, which only gossip allows. It holds only while the signal's digest is
// still normal, so a signal that is changed afterwards fails.
type signedVariant struct{ normal, signed digest }

// of returns the digest that the signature of a signal must cover.
func (v *signedVariant) of(normal digest) digest {
	if v != nil && v.normal == normal {
		return v.signed
	}
	return normal
}
