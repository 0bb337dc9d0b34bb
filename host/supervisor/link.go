package supervisor

import (
	"encoding/json"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// linkVariable tells a process that it is the child, and has its end of the link as linkDescriptor.
const (
	linkVariable   = "HOLDFAST_SUPERVISED"
	linkDescriptor = 3
)

// Kind is a kind of message between supervisor and child.
type Kind string

// What the supervisor says.
const (
	// Begin is the first message, and has the Settings and Error of the last Ready.
	Begin Kind = "begin"
	Ping  Kind = "ping"
	// Reload is said to each child until one has answered its Number with Reloaded.
	Reload Kind = "reload"
)

// What the child says.
const (
	Pong Kind = "pong"
	// Ready follows the start and each reload, and has the settings in force and why newer ones were refused. The next child
	// gets both, so that a crash neither brings in a file that was refused nor hides the refusal.
	Ready    Kind = "ready"
	Reloaded Kind = "reloaded"
	// Failed says why the child is about to exit, and whether that may pass by itself.
	Failed Kind = "failed"
)

// Message passes over a Link.
type Message struct {
	Kind     Kind
	Settings []byte `json:",omitempty"`
	Error    string `json:",omitempty"`
	Number   uint64 `json:",omitempty"`
	MayPass  bool   `json:",omitempty"`
}

// Link is one end of the connection between supervisor and child.
type Link struct {
	// Messages is closed when the other end has gone.
	Messages <-chan Message

	connection net.Conn
	sending    sync.Mutex
}

func newLink(file *os.File) (*Link, error) {
	defer file.Close()
	connection, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	messages := make(chan Message)
	go func() {
		defer close(messages)
		for decoder := json.NewDecoder(connection); ; {
			var message Message
			if decoder.Decode(&message) != nil {
				return
			}
			messages <- message
		}
	}()
	return &Link{Messages: messages, connection: connection}, nil
}

// Send drops a message that the other end is no longer there for.
func (l *Link) Send(message Message) {
	l.sending.Lock()
	defer l.sending.Unlock()
	l.send(message)
}

func (l *Link) send(message Message) { _ = json.NewEncoder(l.connection).Encode(message) }

// Parent returns this process's link to its supervisor, or nil if it has none.
func Parent() (*Link, error) {
	if os.Getenv(linkVariable) == "" {
		return nil, nil
	}
	unix.CloseOnExec(linkDescriptor)
	_ = os.Unsetenv(linkVariable) // the commands that the child runs are not supervised
	return newLink(os.NewFile(linkDescriptor, "supervisor"))
}
