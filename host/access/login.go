package access

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
	"golang.org/x/time/rate"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/events"
)

// The limits on passwords and logins.
const (
	PasswordLengthMin = 8
	PasswordBytesMax  = 1024
	LoginLifetime     = 12 * time.Hour
	// LoginsPerUserMax keeps one user from filling the host's list of tokens. One more ends the oldest.
	LoginsPerUserMax = 100

	// Attempts in a minute. One name has more than one address, so that a single stranger cannot lock its user out.
	attemptsPerAddress = 10
	attemptsPerName    = 30
	// hashesAtOnce bounds the memory and the processors that strangers can take, and loginsWaitingMax their queue.
	hashesAtOnce     = 2
	loginsWaitingMax = 64
	limitersMax      = 10_000
)

// The cost of a hash: 19 MiB and two passes. It is stored with each, so it can rise.
const (
	hashMemoryKiB = 19 << 10
	hashPasses    = 2
	hashSize      = 32
	hashFormat    = "$argon2id$v=19$m=%d,t=%d,p=1$%s"
)

func checkPassword(password string) error {
	if utf8.RuneCountInString(password) < PasswordLengthMin || len(password) > PasswordBytesMax {
		return fmt.Errorf("%w password: it takes at least %d characters, and at most %d bytes", ErrInvalid, PasswordLengthMin, PasswordBytesMax)
	}
	return nil
}

// loginGate rations the attempts to log in, and the hashing.
type loginGate struct {
	hashing, waiting chan struct{}

	mu       sync.Mutex
	limiters *lru.Cache[string, *rate.Limiter]
}

func newLoginGate() *loginGate {
	limiters, _ := lru.New[string, *rate.Limiter](limitersMax) // fails only for a size below one
	return &loginGate{hashing: make(chan struct{}, hashesAtOnce), waiting: make(chan struct{}, loginsWaitingMax), limiters: limiters}
}

func (g *loginGate) allows(key string, perMinute int, now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	limiter, known := g.limiters.Get(key)
	if !known {
		limiter = rate.NewLimiter(rate.Every(time.Minute/time.Duration(perMinute)), perMinute)
		g.limiters.Add(key, limiter)
	}
	return limiter.AllowN(now, 1)
}

func (g *loginGate) derive(password string, salt []byte, memoryKiB, passes uint32) string {
	g.hashing <- struct{}{}
	defer func() { <-g.hashing }()
	// Keyboards differ in whether "é" is one code point or two.
	key := argon2.IDKey([]byte(norm.NFC.String(password)), salt, passes, memoryKiB, 1, hashSize)
	return fmt.Sprintf(hashFormat, memoryKiB, passes, base64.RawStdEncoding.EncodeToString(salt)+"$"+base64.RawStdEncoding.EncodeToString(key))
}

// hash returns a password's hash in the usual PHC form.
func (g *loginGate) hash(password string) []byte {
	return []byte(g.derive(password, []byte(rand.Text()), hashMemoryKiB, hashPasses))
}

// matches takes as long without a hash as with one, so that its speed does not tell which users exist.
func (g *loginGate) matches(password string, stored []byte) bool {
	var (
		memoryKiB, passes uint32
		rest              string
	)
	_, err := fmt.Sscanf(string(stored), hashFormat, &memoryKiB, &passes, &rest)
	saltText, _, _ := strings.Cut(rest, "$")
	salt, saltErr := base64.RawStdEncoding.DecodeString(saltText)
	if err != nil || saltErr != nil || passes == 0 {
		g.hash(password)
		return false
	}
	return subtle.ConstantTimeCompare([]byte(g.derive(password, salt, memoryKiB, passes)), stored) == 1
}

// Login gives a token for a password, and says when it expires.
func (s *Service) Login(ctx context.Context, name, password string, from netip.Addr) (Token, time.Time, error) {
	if from = from.Unmap(); from.Is6() {
		network, _ := from.WithZone("").Prefix(64) // one machine has them all
		from = network.Addr()
	}
	if !s.logins.allows(from.String(), attemptsPerAddress, s.now()) || !s.logins.allows("user "+name, attemptsPerName, s.now()) {
		return Token{}, time.Time{}, ErrTooMany
	}
	select {
	case s.logins.waiting <- struct{}{}:
		defer func() { <-s.logins.waiting }()
	default:
		return Token{}, time.Time{}, ErrTooMany
	}
	s.mu.RLock()
	checked := s.state.Users[name].Event.Secret
	s.mu.RUnlock()
	stored, _ := s.secrets.Read(checked) // nothing, for a user without a password
	if !s.logins.matches(password, stored) {
		return Token{}, time.Time{}, ErrUnknown
	}
	described := events.TokenIssued{User: name, Login: true, Expires: s.now().Add(LoginLifetime)}
	token, err := s.issue(entity.WithCaller(ctx, Principal{Name: name}.Caller()), described, func(user events.UserSet) error {
		if user.Secret != checked {
			return ErrUnknown // the password was changed meanwhile
		}
		return nil
	})
	return token, described.Expires, err
}
