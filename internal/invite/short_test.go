package invite

import (
	"strings"
	"testing"
)

func TestShortCodes(t *testing.T) {
	made := NewShort(room)
	if got, _ := ParseShort(strings.ToLower(made)); got != made || !strings.HasPrefix(made, "12-") || made == NewShort(room) {
		t.Errorf("%q came back as %q", made, got)
	}
	for typed, want := range map[string]string{
		" '3f k7qm 92xd'\r\n": "3F-K7QM-92XD", "3FK7QM92XD": "3F-K7QM-92XD", "oI-lOOO-0000": "01-1000-0000",
		"3F-K7QM-92X": "", "3F-K7UM-92XD": "", "ZF-K7QM-92XD": "", room: "",
	} {
		if got, ok := ParseShort(typed); got != want || ok != (want != "") {
			t.Errorf("ParseShort(%q) = %q, %t", typed, got, ok)
		}
	}
}

func TestTicketsDifferBySecretAndScope(t *testing.T) {
	code := NewCode()
	if code.Ticket(scope) == NewCode().Ticket(scope) || code.Ticket(scope) == code.Ticket("match:0") {
		t.Fatal("two tickets are the same")
	}
}

func FuzzParseShort(f *testing.F) {
	f.Add("3f k7qm 92xd")
	f.Fuzz(func(t *testing.T, text string) {
		if first, ok := ParseShort(text); ok {
			if second, _ := ParseShort(first); second != first {
				t.Fatalf("%q came back as %q", first, second)
			}
		}
	})
}
