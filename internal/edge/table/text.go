// Package table lays text out for a terminal: rows in columns, and trees of labelled values.
//
// Everything that it writes is escaped, since the text comes from a ledger that anyone can write to. A width of zero
// means that the output is not a terminal, and lines may have any length.
package table

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Printable escapes whatever could move a terminal's cursor or hide text.
func Printable(text string) string {
	if isPlain(text) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, width := utf8.DecodeRuneInString(text)
		if character := text[:width]; unicode.IsPrint(r) && utf8.ValidString(character) {
			out.WriteString(character)
		} else {
			out.WriteString(strings.Trim(strconv.Quote(character), `"`))
		}
		text = text[width:]
	}
	return out.String()
}

func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// widthOf returns how many of a terminal's columns printable text takes.
func widthOf(text string) int {
	if isPlain(text) {
		return len(text)
	}
	return uniseg.StringWidth(text)
}

// cut splits text after as many characters as fit a width, and at least one.
func cut(text string, width int) (head, rest string) {
	rest = text
	for used, state := 0, -1; rest != ""; {
		_, after, w, next := uniseg.FirstGraphemeClusterInString(rest, state)
		if used += w; used > width && len(rest) < len(text) {
			break
		}
		rest, state = after, next
	}
	return text[:len(text)-len(rest)], rest
}

// word keeps text in quotes together, since breaking it would change it.
var word = regexp.MustCompile(`(?:"(?:\\.|[^"\\])*"|\S)+`)

// A page collects lines of at most width columns.
type page struct {
	strings.Builder
	width  int
	column int // where the last line ends
}

func (p *page) endLine() {
	p.WriteByte('\n')
	p.column = 0
}

// putAt writes text from a column on, in a new line if the last one has passed that column.
func (p *page) putAt(column int, text string) {
	if p.column > column {
		p.endLine()
	}
	p.WriteString(strings.Repeat(" ", column-p.column))
	p.WriteString(text)
	p.column = column + widthOf(text)
}

// wrapAt is putAt for text that may not fit. It breaks the text between words, so that an address can be copied whole.
// A word that is too long for the column starts further left, and only one that is too long for a line is split.
func (p *page) wrapAt(column int, text string) {
	if p.width == 0 || column+widthOf(text) <= p.width {
		p.putAt(column, text)
		return
	}
	for i, w := range word.FindAllString(text, -1) {
		switch width := widthOf(w); {
		case i > 0 && p.column+1+width <= p.width:
			p.putAt(p.column+1, w)
		case width <= p.width:
			start := min(column, p.width-width)
			if i > 0 || p.column > 0 && p.column+gap > start {
				p.endLine()
			}
			p.putAt(start, w)
		default:
			for start := min(column, p.width/2); w != ""; {
				var head string
				head, w = cut(w, p.width-start)
				p.putAt(start, head)
			}
		}
	}
}
