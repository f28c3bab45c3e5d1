package client_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pionturn "github.com/pion/turn/v5"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/turn"
	"github.com/roomlink/roomlink/internal/pionlog"
	"github.com/roomlink/roomlink/roomtest"
	"github.com/roomlink/roomlink/server"
	"github.com/roomlink/roomlink/server/relay"
)

const (
	ownName   = "example.com" // which httptest's certificate covers
	ownSecret = "shared"
	ownUDP    = "turn:" + ownName
)

// ownServer is a server that a test assembles, for what roomtest's will not do.
type ownServer struct {
	*roomtest.Machine
	t     *testing.T
	world *roomtest.World
	web   *httptest.Server
	// tokens, if set, stands in front of the token endpoint.
	tokens atomic.Pointer[func(http.ResponseWriter, *http.Request, http.Handler)]
}

func newOwnServer(t *testing.T, world *roomtest.World, urls ...string) *ownServer {
	t.Helper()
	s := &ownServer{Machine: world.Machine(roomtest.MachineConfig{Name: ownName}), t: t, world: world}
	handler, err := server.New(server.Config{TURNSecret: ownSecret, TURNURLs: urls})
	must(t, err)
	listener, err := s.Listen(":443")
	must(t, err)
	s.web = &httptest.Server{Listener: listener, Config: &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if front := s.tokens.Load(); front != nil && r.Method == http.MethodPost {
				(*front)(w, r, handler)
			} else {
				handler.ServeHTTP(w, r)
			}
		}),
	}}
	s.web.StartTLS()
	t.Cleanup(func() {
		s.web.Close()
		must(t, handler.Close())
	})
	return s
}

func (s *ownServer) startRelay(config relay.Config) {
	var err error
	config.Packets, err = hostOf(s.Machine).ListenPacket(s.t.Context(), "udp", ":3478")
	must(s.t, err)
	plain, err := s.Listen(":3478")
	must(s.t, err)
	secured, err := s.Listen(":5349")
	must(s.t, err)
	config.Stack, config.Streams = hostOf(s.Machine), []net.Listener{plain, tls.NewListener(secured, s.web.TLS)}
	started, err := relay.Start(config)
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, started.Close()) })
}

// startStrictRelay starts pion's own server, which checks expiry on every
// request. Unless renewable, it also ties an allocation to its first username.
func (s *ownServer) startStrictRelay(renewable bool) {
	packets, err := hostOf(s.Machine).ListenPacket(s.t.Context(), "udp4", ":3478")
	must(s.t, err)
	logs := pionlog.Factory(slog.New(slog.DiscardHandler))
	strict := pionturn.LongTermTURNRESTAuthHandler(ownSecret, logs.NewLogger(""))
	started, err := pionturn.NewServer(pionturn.ServerConfig{
		Realm: "strict", LoggerFactory: logs,
		AuthHandler: func(request *pionturn.RequestAttributes) (string, []byte, bool) {
			user, key, ok := strict(request)
			if !renewable {
				user = request.Username
			}
			return user, key, ok
		},
		PacketConnConfigs: []pionturn.PacketConnConfig{{PacketConn: packets, RelayAddressGenerator: &pionturn.RelayAddressGeneratorStatic{
			RelayAddress: s.Addr().AsSlice(), Address: "0.0.0.0", Net: hostOf(s.Machine).PionNet(),
		}}},
	})
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, started.Close()) })
}

// player returns a player that trusts the server's certificate.
func (s *ownServer) player(config client.Config) *roomtest.Player {
	config.Servers, config.Network.TLS = []string{ownName}, s.web.Client().Transport.(*http.Transport).TLSClientConfig
	return playerWith(s.world, config)
}

func (s *ownServer) relayedPair() (a, b *roomtest.Player) {
	a, b = s.player(client.Config{ICE: relayOnly}), s.player(client.Config{ICE: relayOnly})
	s.world.Gather(client.RoomConfig{}, a, b)
	return a, b
}

func TestRelayOverEachTransport(t *testing.T) {
	for _, url := range []string{ownUDP, ownUDP + "?transport=tcp", "turns:" + ownName} {
		t.Run(url, func(t *testing.T) {
			inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
				own := newOwnServer(t, world, url)
				own.startRelay(relay.Config{Secret: ownSecret})
				a, b := own.relayedPair()
				for _, size := range []int{0, 1, 2, 3, 1 << 20} {
					must(t, a.Room.Send(b.ID(), client.Reliable, pattern(size)))
					equal(t, "whole", bytes.Equal(b.Await(client.Message).Data, pattern(size)), true)
				}
				wantPath(t, a, b, client.Relay)
			})
		})
	}
}

func TestAnHourOnFiveMinuteTokens(t *testing.T) {
	for name, c := range map[string]struct {
		start    func(*ownServer)
		seamless bool
	}{
		"our server":                      {func(s *ownServer) { s.startRelay(relay.Config{Secret: ownSecret}) }, true},
		"expiry checked on every request": {func(s *ownServer) { s.startStrictRelay(true) }, true},
		"and no new username taken":       {func(s *ownServer) { s.startStrictRelay(false) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
				own := newOwnServer(t, world, ownUDP)
				c.start(own)
				a, b := own.relayedPair()
				first := fmt.Sprint(candidatesOf(t, a, b))
				for range 62 * 60 / 2 {
					within(t, 2*time.Second, func() { talk(t, a, b) })
					time.Sleep(2 * time.Second)
				}
				equal(t, "still on the first allocation", fmt.Sprint(candidatesOf(t, a, b)) == first, c.seamless)

				late := own.player(client.Config{ICE: relayOnly})
				admit(t, a, late, a.Room.Invite())
				talk(t, a, late)
			})
		})
	}
}

func TestAFreshTokenServesLateNeeds(t *testing.T) {
	inWorld(t, withTURN, func(t *testing.T, world *roomtest.World) {
		host, member := pairBehind(world, roomtest.PortRestricted, client.RoomConfig{})
		time.Sleep(20 * time.Minute)
		equal(t, "allocations", world.Servers[0].Allocations(), 0)
		play(t, host, member, 3*time.Second, func() {
			world.Partition(host.Machine, member.Machine)
			must(t, host.Room.RestartICE(member.ID()))
		})
		wantPath(t, host, member, client.Relay)
	})
}

func TestALateTokenRescuesAJoin(t *testing.T) {
	for name, front := range map[string]func(http.ResponseWriter, *http.Request, http.Handler, time.Time){
		"slow": func(w http.ResponseWriter, r *http.Request, next http.Handler, ready time.Time) {
			time.Sleep(time.Until(ready))
			next.ServeHTTP(w, r)
		},
		"failing at first": func(w http.ResponseWriter, r *http.Request, next http.Handler, ready time.Time) {
			if time.Now().Before(ready) {
				w.WriteHeader(http.StatusBadGateway)
			} else {
				next.ServeHTTP(w, r)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
				own, ready := newOwnServer(t, world, ownUDP), time.Now().Add(3*time.Second)
				own.startRelay(relay.Config{Secret: ownSecret})
				own.tokens.Store(new(func(w http.ResponseWriter, r *http.Request, next http.Handler) { front(w, r, next, ready) }))
				a, b := own.player(client.Config{ICE: relayOnly}), own.player(client.Config{ICE: relayOnly})
				world.Gather(config, a, b)
				talk(t, a, b)
			})
		})
	}
}

func TestABadTokenStopsOnlyTheJoinsThatNeedIt(t *testing.T) {
	for name, reply := range map[string]func(http.ResponseWriter, *http.Request){
		"malformed": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		"endless": func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
				own := newOwnServer(t, world, ownUDP)
				host := own.player(client.Config{})
				invite := host.MustHost(client.RoomConfig{}).Invite()
				usual := joinToEcho(t, host, own.player(client.Config{}), invite)

				own.tokens.Store(new(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { reply(w, r) }))
				equal(t, "round trips", joinToEcho(t, host, own.player(client.Config{}), invite), usual)
				_, err := own.player(client.Config{ICE: relayOnly}).Join(t.Context(), invite)
				wantError(t, err, client.ErrNoPath)
				wantError(t, err, turn.ErrBadReply)
			})
		})
	}
}

func TestAFailedJoinSaysWhyThereWasNoRelay(t *testing.T) {
	for says, start := range map[string]func(*ownServer){
		"refused the credentials": func(s *ownServer) { s.startRelay(relay.Config{Secret: "another"}) },
		"no answer":               func(*ownServer) {},
		"no relay port": func(s *ownServer) {
			_, err := hostOf(s.Machine).ListenPacket(s.t.Context(), "udp", ":5000")
			must(s.t, err)
			s.startRelay(relay.Config{Secret: ownSecret, PortMin: 5000, PortMax: 5000})
		},
	} {
		inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
			own := newOwnServer(t, world, ownUDP)
			start(own)
			var logged bytes.Buffer
			joiner := own.player(client.Config{
				ICE:    client.ICEConfig{RelayOnly: true, Servers: []ice.Server{{URL: ownUDP + ":1", Username: "me", Credential: "hunter2"}}},
				Logger: slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug})),
			})
			_, err := joiner.Join(t.Context(), own.player(client.Config{}).MustHost(client.RoomConfig{}).Invite())
			wantError(t, err, client.ErrNoPath)
			must(t, joiner.Close())
			if !strings.Contains(err.Error(), says) || strings.Contains(err.Error()+logged.String(), "hunter2") {
				t.Errorf("want %q and no credential: %v\n%s", says, err, &logged)
			}
		})
	}
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		invite := behind(world, roomtest.Symmetric, client.ICEConfig{}).MustHost(client.RoomConfig{}).Invite()
		_, err := behind(world, roomtest.Symmetric, client.ICEConfig{}).Join(t.Context(), invite)
		wantError(t, err, turn.ErrNotOffered)
	})
}

func TestClosingReleasesTheAllocationAtOnce(t *testing.T) {
	for _, nat := range []roomtest.NAT{roomtest.Symmetric, roomtest.UDPBlocked} {
		inWorld(t, roomtest.Config{TURN: true, RTT: 600 * time.Millisecond}, func(t *testing.T, world *roomtest.World) {
			a := world.Player(roomtest.PlayerConfig{MachineConfig: roomtest.MachineConfig{NAT: nat, IPv6: true}, Client: client.Config{ICE: relayOnly}})
			b := behind(world, nat, relayOnly)
			world.Gather(client.RoomConfig{}, a, b)
			equal(t, "allocations, after racing addresses and transports", world.Servers[0].Allocations(), 2)
			must(t, a.Close())
			must(t, b.Close())
			time.Sleep(time.Second)
			equal(t, "allocations", world.Servers[0].Allocations(), 0)
		})
	}
}

func TestStrangerCannotSpendARelayedPlayersBandwidth(t *testing.T) {
	inWorld(t, roomtest.Config{TURN: true}, func(t *testing.T, world *roomtest.World) {
		host, relayed := newPlayer(world), behind(world, roomtest.Open, relayOnly)
		world.Gather(client.RoomConfig{}, host, relayed)
		pair, err := host.Room.Peers()[0].Connection.SCTP().Transport().ICETransport().GetSelectedCandidatePair()
		must(t, err)
		allocation := &net.UDPAddr{IP: net.ParseIP(pair.Remote.Address), Port: int(pair.Remote.Port)}
		stranger, err := world.Machine(roomtest.MachineConfig{}).Network().Stack.ListenPacket(t.Context(), "udp4", "0.0.0.0:0")
		must(t, err)
		defer stranger.Close()
		for range 100 {
			for range 100 {
				_, err := stranger.WriteTo(make([]byte, 800), allocation)
				must(t, err)
			}
			must(t, host.Room.Broadcast(client.Unreliable, make([]byte, 900)))
			time.Sleep(20 * time.Millisecond)
		}
		equal(t, "updates", count(drain(relayed.Room, time.Second), client.Message), 100)
	})
}

func TestAJoinRightAfterTheRelayRestarts(t *testing.T) {
	inWorld(t, withTURN, func(t *testing.T, world *roomtest.World) {
		host := world.Player(roomtest.PlayerConfig{Client: client.Config{ICE: relayOnly}})
		first := behind(world, roomtest.Symmetric, relayOnly)
		world.Gather(client.RoomConfig{}, host, first)
		must(t, first.Close())
		world.Servers[0].Stop()
		world.Servers[0].Start()
		time.Sleep(2 * time.Second)
		behind(world, roomtest.Symmetric, relayOnly).MustJoin(host.Room.Invite())
	})
}
