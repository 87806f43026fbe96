// Package explorer makes the pages that show a store in a browser. Each part of a page is a view of one query.
//
// Every page is at the server's root, and its URL has the search as q and the ledger or time as at. All links are
// relative, so the server may be mounted under any path.
package explorer

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
	"github.com/ledgerstore/ledgerstore/internal/base/secret"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

// Files are what the pages load, by the names under which a server must have them beside the pages.
//
//go:embed explorer.css explorer.js explorer.svg
var Files embed.FS

// Policy is the Content-Security-Policy of the pages.
const Policy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed page.html
var layoutText string

var layout = template.Must(template.New("page").Parse(layoutText))

// staleAfter is the age of the last ledger from which a store is called stale.
const staleAfter = 2 * time.Minute

// A State is how the store is doing, whichever ledger a page shows.
type State struct {
	// Problem says why the server is not ready, and Stopped why no more ledgers come. Either may be empty.
	Problem, Stopped string
	// Ledger is the last one, or zero while the store has no state.
	Ledger, Confirmed uint32
	ClosedAt          time.Time
}

// A Page is one answer to a browser.
type Page struct {
	Title, Kind string
	// Search and At are the URL's choices.
	Search, At string
	// Kept are its other parameters, which a change of ledger keeps.
	Kept     map[string]string
	Warnings []string
	// Standing says which ledger the page shows. Present links to the newest, if that is another.
	Standing, Present string
	Live              bool
	Sections          []*section

	form   url.Values
	state  State
	moment query.Moment
	source query.Source
	info   *query.Info
	// deadline is when the questions that may read much give what they have.
	deadline time.Time
}

// New starts the page that a URL's parameters ask for.
func New(form url.Values, state State) *Page {
	p := &Page{form: form, state: state, Kept: map[string]string{}}
	p.Search, p.At = secret.Hide(strings.TrimSpace(form.Get("q"))), secret.Hide(strings.TrimSpace(form.Get("at")))
	if p.At == "" {
		p.At = secret.Hide(strings.TrimSpace(form.Get("ledger")))
	}
	for _, name := range []string{"view", "for"} {
		// The header's form sends them with any search, and names the one that they were of.
		if value := form.Get(name); value != "" && (!form.Has("of") || form.Get("of") == p.Search) {
			p.Kept[name] = secret.Hide(value)
		}
	}
	p.Live = p.Search == "" && p.At == ""
	p.warn()
	return p
}

func (p *Page) warn() {
	s := p.state
	if s.Problem != "" {
		p.Warnings = append(p.Warnings, "The store is not ready: "+s.Problem+".")
	}
	if s.Stopped != "" && !strings.Contains(s.Problem, s.Stopped) {
		p.Warnings = append(p.Warnings, "Following has stopped: "+s.Stopped+".")
	}
	if age := time.Since(s.ClosedAt); s.Ledger != 0 && age > staleAfter {
		p.Warnings = append(p.Warnings, fmt.Sprintf("The store is stale: its last ledger closed %s ago, so the network may have moved on.", duration.Rounded(age)))
	}
}

// Moment returns the ledger that the page asks for. A short number is a ledger, and anything else a time.
func (p *Page) Moment() (query.Moment, error) {
	const ledgerDigits = 9 // seconds since 1970 have had ten digits since 2001
	if p.At == "" {
		return p.moment, nil
	}
	digits := strings.ReplaceAll(p.At, ",", "")
	if ledger, err := query.ParseCount(0)(digits); err == nil && len(digits) <= ledgerDigits {
		p.moment.Ledger = &ledger
		return p.moment, nil
	}
	at, err := query.ParseTime(p.At)
	if p.moment.Time = &at; err != nil {
		return p.moment, fmt.Errorf("%w, or a ledger's number", err)
	}
	return p.moment, nil
}

// Fill asks a source at the page's Moment for all that the page shows. Searches end after patience with what they have.
func (p *Page) Fill(ctx context.Context, source query.Source, patience time.Duration) (err error) {
	p.source, p.deadline = source, time.Now().Add(patience)
	if p.info, err = query.First[*query.Info](ctx, source, query.Query{Kind: query.InfoKind}); err != nil {
		return err
	}
	p.Standing = fmt.Sprintf("Ledger %d, closed %s.", p.info.Ledger, formatTime(p.info.CloseTime))
	switch confirmed := p.state.Confirmed; {
	case p.info.IsConfirmed:
		p.Standing += " Confirmed by validators."
	case confirmed >= p.info.Ledger:
		p.Standing += " Unconfirmed: the store jumped before validators had confirmed this ledger."
	case confirmed > 0:
		p.Standing += fmt.Sprintf(" Unconfirmed: validators have confirmed up to ledger %d.", confirmed)
	default:
		p.Standing += " Unconfirmed: validators have confirmed no ledger."
	}
	if p.At != "" {
		p.moment, p.Present = query.Moment{Ledger: &p.info.Ledger}, "./?"+p.parameters("at", "").Encode()
	}
	return p.search(ctx)
}

// Fail replaces the page's content with an error.
func (p *Page) Fail(err error) {
	p.Title, p.Kind = "This cannot be shown", ""
	p.Sections = []*section{{Text: sentence(secret.Hide(err.Error()))}}
	if errors.Is(err, query.ErrInvalid) {
		p.Title, p.Sections = "That cannot be read", append(p.Sections, p.examples())
	}
}

// Wait makes it the page of a store that has no state yet.
func (p *Page) Wait() {
	p.Title, p.Sections = "No state yet", []*section{{Text: "The store can be searched once it is ready."}}
}

// HTML returns the page's text.
func (p *Page) HTML() ([]byte, error) {
	var text bytes.Buffer
	err := layout.Execute(&text, p)
	return text.Bytes(), err
}

// parameters returns those of this page, with some names and values in their place. An empty value removes one.
func (p *Page) parameters(changes ...string) url.Values {
	form := url.Values{}
	for name, value := range p.Kept {
		form.Set(name, value)
	}
	if p.info != nil { // a ledger that cannot be shown would make every link fail
		changes = append([]string{"at", p.At}, changes...)
	}
	changes = append([]string{"q", p.Search}, changes...)
	for i := 0; i < len(changes); i += 2 {
		if form.Set(changes[i], changes[i+1]); changes[i+1] == "" {
			form.Del(changes[i])
		}
	}
	return form
}

// Link returns the URL of another search at the same ledger.
func (p *Page) Link(search string, more ...string) string {
	return "./?" + p.parameters(append([]string{"q", search, "view", "", "for", ""}, more...)...).Encode()
}

func formatTime(seconds int64) string {
	return time.Unix(seconds, 0).UTC().Format("2006-01-02 15:04:05 UTC")
}

func sentence(text string) string {
	text = table.Printable(strings.Join(strings.Fields(text), " "))
	if text == "" || text[0] < 'a' || text[0] > 'z' {
		return text + "."
	}
	return strings.ToUpper(text[:1]) + text[1:] + "."
}
