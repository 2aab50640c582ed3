// A WASI command that knows nothing of Tenon. It reads {"steps": [[NAME, ARGUMENT...], ...]} and
// prints the list of their results. It stops at the first that fails.
package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

func main() {
	var input struct{ Steps [][]string }
	if err := json.NewDecoder(os.Stdin).Decode(&input); err != nil {
		fail(err)
	}
	results := []any{}
	for _, step := range input.Steps {
		result, err := perform(step[0], step[1:])
		if err != nil {
			fail(err)
		}
		results = append(results, result)
	}
	if err := json.NewEncoder(os.Stdout).Encode(results); err != nil {
		fail(err)
	}
}

func fail(err error) {
	fmt.Fprintln(os.Stderr, err)
	os.Exit(3)
}

func perform(name string, args []string) (any, error) {
	switch name {
	case "try":
		result, err := perform(args[0], args[1:])
		if err != nil {
			return "failed: " + err.Error(), nil
		}
		return result, nil
	case "say":
		fmt.Println(args[0])
		os.Exit(0)
	case "log":
		fmt.Fprintln(os.Stderr, args[0])
		return nil, nil
	case "now":
		return time.Now().UnixMilli(), nil
	case "random":
		return rand.Text(), nil
	case "sleep":
		time.Sleep(time.Duration(number(args[0])) * time.Millisecond)
		return nil, nil
	case "environment":
		return append([]string{}, os.Environ()...), nil
	case "fill":
		return fill(number(args[0])), nil
	case "flood":
		for {
			fmt.Print(strings.Repeat("x", 4096))
		}
	}
	return useFiles(name, args)
}

func useFiles(name string, args []string) (any, error) {
	path := args[0]
	switch name {
	case "read":
		content, err := os.ReadFile(path)
		return string(content), err
	case "size":
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		return info.Size(), nil
	case "list":
		entries, err := os.ReadDir(path)
		names := []string{}
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names, err
	case "write":
		return nil, os.WriteFile(path, []byte(args[1]), 0o644)
	case "append":
		return nil, writeTo(path, os.O_APPEND|os.O_CREATE, args[1])
	case "create":
		return nil, writeTo(path, os.O_EXCL|os.O_CREATE, args[1])
	case "patch":
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		// It is left open, as programs do with what they use to the end.
		_, err = file.WriteAt([]byte(args[2]), int64(number(args[1])))
		return nil, err
	case "await":
		for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
			time.Sleep(20 * time.Millisecond)
		}
		return nil, nil
	case "truncate":
		return nil, os.Truncate(path, int64(number(args[1])))
	case "mkdir":
		return nil, os.MkdirAll(path, 0o755)
	case "remove":
		return nil, os.RemoveAll(path)
	case "rename":
		return nil, os.Rename(path, args[1])
	case "symlink":
		return nil, os.Symlink(path, args[1])
	case "link":
		return nil, os.Link(path, args[1])
	}
	return nil, errors.New("there is no step " + name)
}

func writeTo(path string, flags int, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// Fills so many megabytes of the heap, with calls to the host between, and counts the intact ones.
func fill(megabytes int) int {
	blocks := make([]string, megabytes)
	for index := range blocks {
		blocks[index] = strings.Repeat("x", 1<<20)
		rand.Text()
	}
	return strings.Count(strings.Join(blocks, ""), "x") >> 20
}

func number(text string) int {
	value, err := strconv.Atoi(text)
	if err != nil {
		fail(err)
	}
	return value
}
