package server

// places bounds a table that all addresses share. Anyone may take from the
// first half. The second is kept for addresses that hold under 1/256 of the
// table, so it takes over a hundred of them to fill it.
type places struct {
	limit, share, taken int
	perAddress          int // A bound that holds in the first half too.
	held                map[caller]int
}

func newPlaces(limit int) *places {
	return &places{limit: limit, share: max(limit/256, 1), perAddress: limit, held: map[caller]int{}}
}

func (p *places) take(from caller) bool {
	overShare := p.taken >= p.limit/2 && p.held[from] >= p.share
	overCap := !from.holder() && p.held[from] >= p.perAddress
	if p.taken >= p.limit || (overShare || overCap) && !from.proxy {
		return false
	}
	p.taken++
	p.held[from]++
	return true
}

func (p *places) release(from caller) {
	p.taken--
	if p.held[from]--; p.held[from] == 0 {
		delete(p.held, from)
	}
}
