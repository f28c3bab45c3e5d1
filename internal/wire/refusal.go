package wire

import "github.com/go-json-experiment/json"

// Causes in the body of an HTTP refusal, beside the codes about tokens.
const (
	CodeCredentialRequired Code = "credential-required"
	CodeWrongRoom          Code = "wrong-room"
	CodeOriginRefused      Code = "origin-refused"
	CodeStoreUnavailable   Code = "store-unavailable"
	CodeUnknownCode        Code = "unknown-code"
	CodeTooManyFailures    Code = "too-many-failures"
	CodeOwnerRequired      Code = "owner-required"
)

// Why a private server refuses a credential, in an HTTP answer or a close.
const (
	// CodeTokenInvalid is for a token that is unknown, deleted or expired.
	CodeTokenInvalid   Code = "token-invalid"
	CodeTokenRevoked   Code = "token-revoked"
	CodeTokenSuspended Code = "token-suspended"
	// CodeCookieInvalid is for a cookie that is forged or has expired, or whose
	// code or host's token no longer counts.
	CodeCookieInvalid Code = "cookie-invalid"
)

// What a server's operator has decided.
const (
	CodeBanned     Code = "banned"
	CodeRoomClosed Code = "room-closed"
)

type refusalJSON struct {
	Error Code `json:"error"`
}

// EncodeRefusal returns the body of an HTTP refusal.
func EncodeRefusal(cause Code) []byte { return marshalBody(refusalJSON{cause}) }

// ParseRefusal returns the cause in an HTTP refusal, or nothing.
func ParseRefusal(data []byte) Code {
	var body refusalJSON
	if json.Unmarshal(data, &body) != nil {
		return ""
	}
	return body.Error
}
