package wire

import (
	"net/url"
	"slices"

	"github.com/roomlink/roomlink/identity"
)

const (
	typeAnnounce     = "room-announce"
	typeClose        = "room-close"
	typePresence     = "room-presence"
	typePresenceLeft = "room-presence-left"

	// MinPlayers is the fewest seats that a room may announce.
	MinPlayers      = 2
	maxVersionUnits = 64
)

// RoomPayload is a RoomAnnounce, RoomClose, RoomPresence or RoomPresenceLeft.
// The peers that one names need not be keys, nor its signer: whoever keeps a
// table of rooms compares them.
type RoomPayload interface {
	GossipPayload
	// RoomID is the room that the payload is about.
	RoomID() RoomID
}

// RoomAnnounce is a host's description of its room.
type RoomAnnounce struct {
	Room RoomID
	Host identity.PeerID
	// Endpoint is a ws or wss URL. Empty travels as null.
	Endpoint            string
	GossipSignaling     bool
	Version, Track      string
	Players, MaxPlayers int
	Public              bool
	QuickMatch          bool
	PasswordRequired    bool
	// State is waiting, preloading, racing, settling or closed.
	State    string
	Rating   int64
	StartsAt int64 // Unix milliseconds.
	TTL      int64 // Milliseconds.
}

// CloseReason says why a room ended.
type CloseReason string

// The reasons for a RoomClose.
const (
	RaceOver CloseReason = "race-over"
	HostLeft CloseReason = "host-left"
	Expired  CloseReason = "expired"
)

// RoomClose withdraws its signer's announcement.
type RoomClose struct {
	Room   RoomID
	Reason CloseReason
}

// RoomPresence says that Peer is, or wants to be, in Host's room.
type RoomPresence struct {
	Room       RoomID
	Peer, Host identity.PeerID
	TTL        int64 // Milliseconds.
}

// RoomPresenceLeft withdraws a RoomPresence.
type RoomPresenceLeft struct {
	Room       RoomID
	Peer, Host identity.PeerID
}

// RoomID returns p.Room.
func (p RoomAnnounce) RoomID() RoomID { return p.Room }

// RoomID returns p.Room.
func (p RoomClose) RoomID() RoomID { return p.Room }

// RoomID returns p.Room.
func (p RoomPresence) RoomID() RoomID { return p.Room }

// RoomID returns p.Room.
func (p RoomPresenceLeft) RoomID() RoomID { return p.Room }

func (p RoomAnnounce) payload() any {
	var endpoint any
	if p.Endpoint != "" {
		endpoint = p.Endpoint
	}
	visibility := "private"
	if p.Public {
		visibility = "public"
	}
	return map[string]any{
		"type":                        typeAnnounce,
		"roomId":                      p.Room,
		"hostPeerId":                  p.Host,
		"signalingEndpoint":           endpoint,
		"gossipSignaling":             p.GossipSignaling,
		"clientVersion":               p.Version,
		"trackId":                     p.Track,
		"playerCount":                 p.Players,
		"maxPlayers":                  p.MaxPlayers,
		"visibility":                  visibility,
		"quickMatchEnabled":           p.QuickMatch,
		"participantPasswordRequired": p.PasswordRequired,
		"state":                       p.State,
		"ratingAnchorX1000":           p.Rating,
		"startsAt":                    p.StartsAt,
		"ttl":                         p.TTL,
	}
}

func (p RoomClose) payload() any {
	return map[string]any{"type": typeClose, "roomId": p.Room, "reason": p.Reason}
}

func (p RoomPresence) payload() any {
	return map[string]any{"type": typePresence, "roomId": p.Room, "peerId": p.Peer, "hostPeerId": p.Host, "ttl": p.TTL}
}

func (p RoomPresenceLeft) payload() any {
	return map[string]any{"type": typePresenceLeft, "roomId": p.Room, "peerId": p.Peer, "hostPeerId": p.Host}
}

func (r Root) readRoomPayload(values map[string]any) (RoomPayload, error) {
	m := &mapReader{values: values}
	room := RoomID(m.text("roomId", func(id string) bool { return RoomID(id).Valid() }))
	var payload RoomPayload
	switch readKey[string](m, "type") {
	case typeAnnounce:
		payload = r.readAnnounce(m, room)
	case typeClose:
		payload = RoomClose{room, CloseReason(m.text("reason", oneOf(RaceOver, HostLeft, Expired)))}
	case typePresence:
		payload = RoomPresence{room, m.peer("peerId"), m.peer("hostPeerId"), m.integer("ttl", 1, maxSafeInteger)}
	case typePresenceLeft:
		payload = RoomPresenceLeft{room, m.peer("peerId"), m.peer("hostPeerId")}
	default:
		return nil, malformed("not a payload of the rooms topic")
	}
	return payload, m.err()
}

func (r Root) readAnnounce(m *mapReader, room RoomID) RoomAnnounce {
	seats := m.integer("maxPlayers", MinPlayers, int64(r.MaxPlayers()))
	announce := RoomAnnounce{
		Room:             room,
		Host:             m.peer("hostPeerId"),
		GossipSignaling:  readKey[bool](m, "gossipSignaling"),
		Version:          m.text("clientVersion", func(text string) bool { return text != "" && fitsUnits(text, maxVersionUnits) }),
		Track:            m.text("trackId", isName),
		Players:          int(m.integer("playerCount", 0, seats)),
		MaxPlayers:       int(seats),
		Public:           m.text("visibility", oneOf("public", "private")) == "public",
		QuickMatch:       readKey[bool](m, "quickMatchEnabled"),
		PasswordRequired: readKey[bool](m, "participantPasswordRequired"),
		State:            m.text("state", oneOf("waiting", "preloading", "racing", "settling", "closed")),
		Rating:           m.integer("ratingAnchorX1000", 0, maxSafeInteger),
		StartsAt:         readKey[int64](m, "startsAt"),
		TTL:              m.integer("ttl", 1, maxSafeInteger),
	}
	if endpoint, present := m.values["signalingEndpoint"]; endpoint != nil || !present {
		announce.Endpoint = m.text("signalingEndpoint", isEndpoint)
	}
	return announce
}

func oneOf[T ~string](choices ...T) func(string) bool {
	return func(text string) bool { return slices.Contains(choices, T(text)) }
}

func isEndpoint(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && (parsed.Scheme == "ws" || parsed.Scheme == "wss") && parsed.Hostname() != ""
}
