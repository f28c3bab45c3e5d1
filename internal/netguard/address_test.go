package netguard_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/roomlink/roomlink/internal/netguard"
)

// plainForms holds every rule's addresses, the ends of its ranges and their neighbours.
var plainForms = map[netguard.Class][]string{
	netguard.Forbidden: {
		"169.254.0.0", "169.254.169.254", "169.254.255.255", "fe80::1", "febf:ffff::1",
		"0.0.0.0", "0.1.2.3", "::", "224.0.0.1", "239.255.255.255", "255.255.255.255", "ff02::1", "ff0e::1",
		"100.100.100.200", "168.63.129.16", "192.0.0.192",
		"fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "fd00:c1::a9fe:a9fe", "fd00:42::42", "fd00:a9fe:a9fe::1",
		"::169.254.169.254", "::127.0.0.1", "::ffff:0:169.254.169.254",
	},
	netguard.Loopback: {"127.0.0.1", "127.255.255.255", "::1"},
	netguard.Private: {
		"10.0.0.0", "10.255.255.255", "172.16.0.0", "172.31.255.255", "192.168.0.0", "192.168.255.255",
		"100.64.0.0", "100.127.255.255", "100.100.100.201", "fc00::", "fdff:ffff::1", "fd00:ec2::255",
	},
	netguard.Public: {
		"9.255.255.255", "11.0.0.0", "172.15.255.255", "172.32.0.0", "192.167.255.255", "192.169.0.0",
		"100.63.255.255", "100.128.0.0", "169.253.255.255", "169.255.0.0", "168.63.129.17",
		"198.18.0.1", "203.0.113.7", "2001:db8::1",
	},
}

// allForms adds each address's mapped, zoned and translated spellings.
func allForms() map[string]netguard.Class {
	forms := make(map[string]netguard.Class)
	for class, texts := range plainForms {
		for _, text := range texts {
			forms[text] = class
			addr := netip.MustParseAddr(text)
			if addr.Is6() {
				forms[text+"%eth0"] = class
				continue
			}
			forms["::ffff:"+text], forms["::ffff:"+text+"%eth0"] = class, class

			// Behind a translator, nothing is on our machine or our LAN.
			translated := netguard.Forbidden
			if class == netguard.Public {
				translated = class
			}
			b := addr.As4()
			for _, form := range []string{
				"64:ff9b::" + text,
				"64:ff9b:1::" + text,
				fmt.Sprintf("2002:%x:%x::1", b[:2], b[2:]),
			} {
				forms[form], forms[form+"%eth0"] = translated, translated
			}
		}
	}
	return forms
}

func TestClassify(t *testing.T) {
	for text, want := range allForms() {
		if got := netguard.Classify(netip.MustParseAddr(text)); got != want {
			t.Errorf("Classify(%s) = %d, want %d", text, got, want)
		}
	}
	if got := netguard.Classify(netip.Addr{}); got != netguard.Forbidden {
		t.Errorf("the zero address has class %d", got)
	}
}

func TestLocalNAT64IsJudgedAtEveryPrefixLength(t *testing.T) {
	for text, want := range map[string]netguard.Class{
		"64:ff9b:1:a9fe:a9:fe00::":         netguard.Forbidden, // 169.254.169.254 behind /48
		"64:ff9b:1:a9:fe:a9fe::":           netguard.Forbidden, // behind /56
		"64:ff9b:1:0:a9:fea9:fe00:0":       netguard.Forbidden, // behind /64
		"64:ff9b:1:a9fe:a9:fe00:cb00:7107": netguard.Forbidden, // behind /48, with a public address as a decoy
		"64:ff9b:1:0:a:0:100:0":            netguard.Forbidden, // 10.0.0.1 behind /64
		"64:ff9b:1::":                      netguard.Forbidden,
		"64:ff9b:1:cb00:71:700::":          netguard.Public, // 203.0.113.7 behind /48
		"64:ff9b:1:0:cb:71:700:0":          netguard.Public, // behind /64
		"64:ff9b:1:1::203.0.113.7":         netguard.Public,
	} {
		if got := netguard.Classify(netip.MustParseAddr(text)); got != want {
			t.Errorf("Classify(%s) = %d, want %d", text, got, want)
		}
	}
}

// FuzzClassify checks that no spelling of an IPv4 address escapes its class.
func FuzzClassify(f *testing.F) {
	for _, texts := range plainForms {
		f.Add(netip.MustParseAddr(texts[0]).AsSlice(), []byte("any suffix"))
	}
	f.Fuzz(func(t *testing.T, raw, suffix []byte) {
		addr, _ := netip.AddrFromSlice(raw)
		class := netguard.Classify(addr)
		if other := netip.AddrFrom16(addr.As16()).WithZone("eth0"); netguard.Classify(other) != class {
			t.Errorf("%v has class %d, and %v has not", addr, class, other)
		}
		if !addr.Is4() || class == netguard.Public {
			return
		}
		forms := [][]byte{slices.Concat([]byte("\x20\x02"), raw), slices.Concat([]byte("\x00\x64\xff\x9b"), make([]byte, 8), raw)}
		if raw[0] != 0 { // Under the local prefix, a leading zero is padding.
			forms = append(forms, slices.Concat([]byte("\x00\x64\xff\x9b\x00\x01"), raw[:2], []byte{0}, raw[2:]))
		}
		for _, form := range forms {
			if wrapped := netip.AddrFrom16([16]byte(slices.Concat(form, suffix, make([]byte, 16)))); netguard.Classify(wrapped) != netguard.Forbidden {
				t.Errorf("%v is let through as %v", addr, wrapped)
			}
		}
	})
}
