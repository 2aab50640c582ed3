// A Tenon plugin that finds and checks the links in a text.
package main

import "strings"

var plugin = Plugin{
	Name:        "links",
	Version:     "1.0.0",
	Description: "Finds and checks links.",
	Needs:       `{"http": ["https://example.com"], "state": {"read": ["input"]}}`,
	Tools: []Tool{{
		Name:        "find",
		Description: "Lists the links in a text.",
		InputSchema: `{"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}`,
		Idempotent:  true,
		Run:         Typed(find),
	}, {
		Name:        "visit",
		Description: "Gives the status and the size of a page.",
		InputSchema: `{"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]}`,
		Idempotent:  true,
		Run:         Typed(visit),
	}},
	Nodes: []Node{{
		Name:         "check",
		Description:  "Lists the broken links in the run's input.",
		ConfigSchema: `{"type": "object", "properties": {"output_key": {"type": "string", "default": "broken"}}}`,
		Handles:      []string{"ok", "broken"},
		Idempotent:   true,
		Run:          Typed(check),
	}},
}

func find(input struct{ Text string }) (any, error) {
	return linksIn(input.Text), nil
}

func visit(input struct{ URL string }) (any, error) {
	response, err := get(input.URL).Finish()
	return map[string]int{"status": response.Status, "bytes": len(response.Body)}, err
}

type checkData struct {
	OutputKey string `json:"output_key"`
}

func check(data checkData) (string, error) {
	var text string
	if err := GetState("input", &text); err != nil {
		return "", err
	}
	links := linksIn(text)
	// All requests start before any is awaited, so they overlap.
	var requests []Request
	for _, link := range links {
		requests = append(requests, get(link))
	}
	handle, broken := "ok", []string{}
	for index, request := range requests {
		response, err := request.Finish()
		if err != nil {
			return "", err
		}
		if response.Status >= 400 {
			handle, broken = "broken", append(broken, links[index])
		}
	}
	return handle, SetState(data.OutputKey, broken)
}

func get(url string) Request {
	return StartRequest("GET", url, map[string]string{"accept": "text/html"}, "")
}

func linksIn(text string) []string {
	links := []string{}
	for word := range strings.FieldsSeq(text) {
		if strings.HasPrefix(word, "http://") || strings.HasPrefix(word, "https://") {
			links = append(links, word)
		}
	}
	return links
}
