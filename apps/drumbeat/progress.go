package main

import (
	"fmt"
	"io"
	"time"
)

const (
	progressEvery = 200 * time.Millisecond
	eraseLine     = "\r\x1b[K"
)

// progress keeps one line up to date on a terminal, and is silent elsewhere.
type progress struct {
	// terminal is nil elsewhere.
	terminal io.Writer
	shownAt  time.Time
	shown    bool
}

func (c *cli) progressLine() *progress {
	if !isTerminal(c.options.Log) {
		return &progress{}
	}
	return &progress{terminal: c.options.Log, shownAt: time.Now()}
}

// show draws a line that has been erased at once, and changes one only now and then.
func (p *progress) show(line string) {
	if p.terminal != nil && time.Since(p.shownAt) > progressEvery {
		p.shownAt, p.shown = time.Now(), true
		_, _ = fmt.Fprint(p.terminal, eraseLine, line)
	}
}

func (p *progress) erase() {
	if p.shown {
		p.shownAt, p.shown = time.Time{}, false
		_, _ = fmt.Fprint(p.terminal, eraseLine)
	}
}
