package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/internal/termtext"
)

// WebSearch is the name by which workflows know the search tool.
const WebSearch = "web.search"

const (
	maxResults    = 8
	maxSearchBody = 4 << 20
	searchTimeout = 30 * time.Second
)

type webArgs struct {
	Query string `json:"query" jsonschema:"what to search for"`
}

// Search returns web.search over the SearXNG server at address. The address may
// hold a password, so no error quotes it.
func Search(address string) (*agent.Tool, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the search address must be an http or https URL, such as http://localhost:8888")
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/search") + "/search"
	return agent.NewTool(WebSearch, "Search the web. Gives the title, address and an extract of each result.",
		func(ctx context.Context, args webArgs) (string, error) { return search(ctx, *base, args.Query) }).Repeatable(), nil
}

func search(ctx context.Context, address url.URL, query string) (string, error) {
	values := address.Query()
	values.Set("q", query)
	values.Set("format", "json")
	address.RawQuery = values.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", withoutURL(err)
	}
	// A query that begins with !! makes SearXNG redirect to a site that the model picks.
	client := http.Client{Timeout: searchTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return "", withoutURL(err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusForbidden:
		return "", errors.New("the search server answered 403; add json to search.formats in its settings.yml")
	case status != http.StatusOK:
		return "", fmt.Errorf("the search server answered %d %s", status, http.StatusText(status))
	}
	var page struct {
		Results []struct{ Title, URL, Content string }
		// Unresponsive has the name of each engine that failed, and the reason.
		Unresponsive [][]any `json:"unresponsive_engines"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxSearchBody)).Decode(&page); err != nil || page.Results == nil {
		return "", errors.New("the search server's answer is not a SearXNG result; check its address")
	}
	var failures []string
	for _, engine := range page.Unresponsive {
		failures = append(failures, strings.TrimSpace(fmt.Sprintln(engine...)))
	}
	failed := termtext.Clip(strings.Join(failures, "; "), 1000)
	// The answer does not say which engines were asked, so none may have looked.
	if len(page.Results) == 0 && failures != nil {
		return "", fmt.Errorf("the search failed, which does not mean that there is nothing to find; these engines did not answer: %s", failed)
	}
	if len(page.Results) == 0 {
		return "The search found nothing.", nil
	}
	var b strings.Builder
	for i, r := range page.Results[:min(len(page.Results), maxResults)] {
		fmt.Fprintf(&b, "%d. %s\n%s\n%s\n\n", i+1, termtext.Clip(r.Title, 300), termtext.Clip(r.URL, 2000), termtext.Clip(r.Content, 1000))
	}
	return strings.TrimSpace(b.String()), nil
}

// withoutURL keeps only the cause, and only as text: a search that timed out has
// simply failed, and nobody need be asked whether it took effect.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return errors.New("the search server could not be reached: " + err.Error())
}
