package server_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/roomlink/roomlink/server"
)

// tokenTable stands for the application's database.
type tokenTable struct{ rows sync.Map }

func (t *tokenTable) Lookup(_ context.Context, id server.TokenID) (server.Token, error) {
	row, _ := t.rows.Load(id)
	token, _ := row.(server.Token)
	return token, nil
}

func (t *tokenTable) Add(_ context.Context, token server.Token) error {
	t.rows.Store(token.ID, token)
	return nil
}

func ExamplePrivate() {
	store, cookieSecret, session := &tokenTable{}, []byte(rand.Text()+rand.Text()), rand.Text()
	loggedInUser := func(r *http.Request) (string, bool) {
		cookie, err := r.Cookie("session")
		return "ann", err == nil && cookie.Value == session
	}
	handler, err := server.New(server.Config{Private: &server.Private{
		Tokens:       store,
		CookieSecret: cookieSecret,
		Login:        loggedInUser,
		Origins:      []string{"https://game.example"},
		Managed:      true,
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer handler.Close()

	for _, value := range []string{"a guess", session} {
		request, response := httptest.NewRequest(http.MethodPost, "/api/tokens", nil), httptest.NewRecorder()
		request.AddCookie(&http.Cookie{Name: "session", Value: value})
		handler.ServeHTTP(response, request)
		fmt.Println(response.Code)
	}
	// Output:
	// 403
	// 201
}
