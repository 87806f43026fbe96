package server

// This file describes the store's own routes in OpenAPI 3.1. Parameters come from the table of fields, and answers from
// the types that are encoded.

import (
	"encoding/json"
	"net/http"
	"reflect"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

type (
	openAPI struct {
		OpenAPI string              `json:"openapi"`
		Info    apiInfo             `json:"info"`
		Paths   map[string]pathItem `json:"paths"`
	}
	apiInfo struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	}
	pathItem struct {
		Get operation `json:"get"`
	}
	operation struct {
		ID         string              `json:"operationId"`
		Summary    string              `json:"summary"`
		Parameters []parameter         `json:"parameters,omitempty"`
		Responses  map[string]response `json:"responses"`
	}
	parameter struct {
		Name        string             `json:"name"`
		In          string             `json:"in"`
		Description string             `json:"description"`
		Required    bool               `json:"required,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	response struct {
		Description string               `json:"description"`
		Content     map[string]mediaType `json:"content"`
	}
	mediaType struct {
		Schema *jsonschema.Schema `json:"schema"`
	}
)

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	if text, err := describeRoutes(); err != nil {
		refuseInJSON(http.StatusInternalServerError, err).send(w)
	} else {
		jsonReply(http.StatusOK, text).send(w)
	}
}

var describeRoutes = sync.OnceValues(func() (pieces, error) {
	var failure error
	inJSON := func(description string, t reflect.Type) response {
		schema, err := schemaOf(t)
		if err != nil {
			failure = err
		}
		return response{description, map[string]mediaType{"application/json": {schema}}}
	}
	api := openAPI{OpenAPI: "3.1.0", Info: apiInfo{"ledgerstore", "1"}, Paths: map[string]pathItem{}}
	for kind, route := range query.Routes {
		if route.NewAnswer == nil {
			continue
		}
		answer := inJSON("The answer, or one page of it", reflect.TypeOf(route.NewAnswer()).Elem())
		get := operation{route.Name, route.Summary, nil, map[string]response{"200": answer, "default": inJSON("An error", reflect.TypeFor[query.Failure]())}}
		for _, field := range query.Kind(kind).Fields() {
			get.Parameters = append(get.Parameters, parameterOf(field))
		}
		if query.Kind(kind).HasCSV() {
			get.Parameters = append(get.Parameters, parameterOf(query.Field{Name: "format", Value: "csv", Usage: "give the whole answer as CSV", Choices: []string{"csv"}}))
			answer.Content["text/csv"] = mediaType{&jsonschema.Schema{Type: "string"}}
		}
		if query.Kind(kind) == query.ChangesKind {
			get.Parameters = append(get.Parameters, parameter{"Last-Event-ID", "header", "resume a feed after this ledger", false, &jsonschema.Schema{Type: "integer"}})
			answer.Content["text/event-stream"] = mediaType{&jsonschema.Schema{
				Type: "string", Description: "One event for each ledger, with the ledger as its id, and the fields ledger and rows as its data",
			}}
		}
		api.Paths["/"+route.Name] = pathItem{get}
	}
	for name, summary := range map[string]string{"healthz": "Whether the store works", "readyz": "Whether to send it queries"} {
		state := reflect.TypeFor[health]()
		api.Paths["/"+name] = pathItem{operation{name, summary, nil, map[string]response{"200": inJSON("Yes", state), "503": inJSON("No", state)}}}
	}
	if failure != nil {
		return nil, failure
	}
	return encode(api)
})

func parameterOf(field query.Field) parameter {
	schema := &jsonschema.Schema{Type: "string"}
	if field.Value == "" {
		schema.Type = "boolean"
	} else if field.Name == "limit" || field.Name == "ledger" {
		schema.Type = "integer"
	}
	for _, choice := range field.Choices {
		schema.Enum = append(schema.Enum, choice)
	}
	if field.Repeats {
		schema = &jsonschema.Schema{Type: "array", Items: schema}
	}
	return parameter{field.Name, "query", field.Usage, field.Required, schema}
}

func schemaOf(t reflect.Type) (*jsonschema.Schema, error) {
	base64 := &jsonschema.Schema{Types: []string{"string", "null"}, ContentEncoding: "base64"}
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[[]byte](): base64, reflect.TypeFor[query.Cursor](): base64,
		reflect.TypeFor[json.RawMessage](): {Description: "XDR as JSON, by SEP-51"},
	}})
	allowNewFields(schema)
	return schema, err
}

// allowNewFields keeps a client that checks answers working when a later release adds a field.
func allowNewFields(schema *jsonschema.Schema) {
	if schema != nil {
		schema.AdditionalProperties = nil
		allowNewFields(schema.Items)
		for _, property := range schema.Properties {
			allowNewFields(property)
		}
	}
}
