// This file binds the parts of wit/plugin.wit that the plugin uses. Copy it unchanged into your own plugin.

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// Plugin is all that a plugin offers. Needs and the schemas are JSON text.
type Plugin struct {
	Name, Version, Description, Needs string
	Tools                             []Tool
	Nodes                             []Node
}

// Tool is a function from JSON to any value that encoding/json can write.
type Tool struct {
	Name, Description, InputSchema string
	Idempotent                     bool
	Run                            func(input []byte) (any, error)
}

// Node is a type of workflow step. Run returns the handle to leave by.
type Node struct {
	Name, Description, ConfigSchema string
	Handles                         []string
	Idempotent                      bool
	Run                             func(data []byte) (string, error)
}

// Error is a failure with a kind, such as "denied" or "invalid_input".
type Error struct{ Kind, Message string }

func (e *Error) Error() string { return e.Message }

// Typed decodes a tool's input or a node's data before it calls run.
func Typed[In, Out any](run func(In) (Out, error)) func([]byte) (Out, error) {
	return func(text []byte) (none Out, _ error) {
		var input In
		if err := json.Unmarshal(text, &input); err != nil {
			return none, &Error{"invalid_input", err.Error()}
		}
		return run(input)
	}
}

// GetState decodes the state at path into value, and leaves value alone if there is nothing.
func GetState(path string, value any) error {
	found, err := callHost[option](func(result unsafe.Pointer) { stateGet(path, result) })
	if err != nil || !found.isSome {
		return err
	}
	return json.Unmarshal(found.value.bytes(), value)
}

// SetState writes value to the state at path.
func SetState(path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = callHost[struct{}](func(result unsafe.Pointer) { stateSet(path, string(text), result) })
	return err
}

// Request is an HTTP request in progress. Requests overlap until each is finished.
type Request uint32

// Response is what a server answered, with any status.
type Response struct {
	Status int
	Body   []byte
}

// StartRequest begins to send a request.
func StartRequest(method, url string, headers map[string]string, body string) Request {
	var pairs [][2]span
	// A resumed call must send the same request, so the headers are in a fixed order.
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		pairs = append(pairs, [2]span{text(name), text(headers[name])})
	}
	lowered := list(pairs)
	return Request(httpStart(method, url, lowered.address, lowered.length, body))
}

// Finish waits for the response.
func (r Request) Finish() (Response, error) {
	response, err := callHost[responseRecord](func(result unsafe.Pointer) { httpFinish(uint32(r), result) })
	return Response{int(response.status), response.body.bytes()}, err
}

//go:wasmimport tenon:plugin/state@0.1.0 get
func stateGet(path string, result unsafe.Pointer)

//go:wasmimport tenon:plugin/state@0.1.0 set
func stateSet(path, value string, result unsafe.Pointer)

//go:wasmimport tenon:plugin/http@0.1.0 start
func httpStart(method, url string, headers, headerCount uint32, body string) uint32

//go:wasmimport tenon:plugin/http@0.1.0 finish
func httpFinish(task uint32, result unsafe.Pointer)

//go:wasmexport tenon:plugin/guest@0.1.0#describe
func describe() uint32 {
	var tools []toolRecord
	for _, tool := range plugin.Tools {
		schema := text(tool.InputSchema)
		tools = append(tools, toolRecord{text(tool.Name), text(tool.Description), schema, tool.Idempotent, text("{}")})
	}
	var nodes []nodeRecord
	for _, node := range plugin.Nodes {
		var handles []span
		for _, handle := range node.Handles {
			handles = append(handles, text(handle))
		}
		nodes = append(nodes, nodeRecord{
			name: text(node.Name), description: text(node.Description), label: text(node.Name),
			icon: text("puzzle"), category: text("custom"), handles: list(handles),
			configSchema: text(node.ConfigSchema), idempotent: node.Idempotent, extra: text("{}"),
		})
	}
	return list([]span{
		text(plugin.Name), text(plugin.Version), text(plugin.Description),
		list(tools), list(nodes), text(cmp.Or(plugin.Needs, "{}")), text("{}"),
	}).address
}

//go:wasmexport tenon:plugin/guest@0.1.0#call-tool
func callTool(name, input string) uint32 {
	debug.SetGCPercent(gcPercent)
	for _, tool := range plugin.Tools {
		if tool.Name == name {
			value, err := tool.Run([]byte(input))
			encoded, unwritable := json.Marshal(value)
			return outcome(string(encoded), cmp.Or(err, unwritable))
		}
	}
	return outcome("", &Error{"invalid_input", "there is no tool " + name})
}

//go:wasmexport tenon:plugin/guest@0.1.0#run-node
func runNode(name, data string) uint32 {
	debug.SetGCPercent(gcPercent)
	for _, node := range plugin.Nodes {
		if node.Name == name {
			return outcome(node.Run([]byte(data)))
		}
	}
	return outcome("", &Error{"invalid_input", "there is no node " + name})
}

// realloc may not call the host, and the garbage collector does. So the collector is off whenever the
// host may call realloc: until a tool or a node has its arguments, and during callHost.
var gcPercent = debug.SetGCPercent(-1)

// Growing the heap may read the clock too, so realloc has the WASI adapter repeat its last reading.
//
//go:wasmimport wasi_snapshot_preview1 adapter_monotonic_clock_set_paused
func pauseClock(isPaused bool)

//go:wasmexport cabi_realloc
func realloc(old, oldSize, _, size uint32) uint32 {
	pauseClock(true)
	defer pauseClock(false)
	block := span{list(make([]uint64, size/8+1)).address, size}
	copy(block.bytes(), span{old, oldSize}.bytes())
	return block.address
}

// The types below have the canonical ABI's layouts. Go's pointers take 64 bits, so they hold addresses.

// span is a string or a list.
type span struct{ address, length uint32 }

type option struct {
	isSome bool
	value  span
}

type result struct {
	isError bool
	payload [4]span
}

type responseRecord struct {
	status             uint16
	url, headers, body span
}

type toolRecord struct {
	name, description, inputSchema span
	idempotent                     bool
	extra                          span
}

type nodeRecord struct {
	name, description, label, icon, category, handles, configSchema span
	toolable                                                        bool
	toolExposure                                                    option
	idempotent                                                      bool
	extra                                                           span
}

var (
	// The host writes results here and not to the stack, which may move when the host calls realloc.
	returned result
	calling  sync.Mutex
	// The garbage collector does not see addresses, so their memory stays listed until the call ends.
	kept []unsafe.Pointer
)

func list[T any](items []T) span {
	start := unsafe.Pointer(unsafe.SliceData(items))
	kept = append(kept, start)
	return span{uint32(uintptr(start)), uint32(len(items))}
}

// The host takes only valid UTF-8.
func text(value string) span { return list([]byte(strings.ToValidUTF8(value, "\uFFFD"))) }

func (s span) bytes() []byte { return unsafe.Slice((*byte)(unsafe.Add(nil, s.address)), s.length) }

// callHost calls a function of the host that returns a result<T, error>.
func callHost[T any](call func(result unsafe.Pointer)) (none T, _ error) {
	calling.Lock()
	defer calling.Unlock()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	call(unsafe.Pointer(&returned))
	if returned.isError {
		return none, &Error{string(returned.payload[0].bytes()), string(returned.payload[1].bytes())}
	}
	return *(*T)(unsafe.Pointer(&returned.payload)), nil
}

func outcome(value string, err error) uint32 {
	if err == nil {
		return list([]result{{payload: [4]span{text(value)}}}).address
	}
	kind := "guest_error"
	if known, ok := errors.AsType[*Error](err); ok {
		kind = known.Kind
	}
	return list([]result{{true, [4]span{text(kind), text(err.Error())}}}).address
}

// A library needs a main function, which never runs.
func main() {}
