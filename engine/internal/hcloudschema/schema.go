// Package hcloudschema checks Hetzner Cloud API requests and replies against
// an OpenAPI description. It is for tests only, and reads the description from
// a file.
package hcloudschema

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// Schema is the API's description. It is safe for concurrent use.
type Schema struct{ doc *openapi3.T }

// Load reads an hcloud-openapi.json file.
func Load(path string) (*Schema, error) {
	doc, err := openapi3.NewLoader().LoadFromFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the Hetzner schema %s: %w", path, err)
	}
	return &Schema{doc: doc}, nil
}

// Check validates a request and its reply. The target is the path with its
// query, as in /v1/servers?name=cp-1.
func (s *Schema) Check(method, target string, request []byte, status int, reply []byte) error {
	return errors.Join(s.CheckRequest(method, target, request), s.CheckReply(method, target, status, reply))
}

// CheckRequest validates a request. Unlike OpenAPI it also refuses a query
// parameter that is not described, since a misspelt filter matches everything.
func (s *Schema) CheckRequest(method, target string, body []byte) error {
	input, err := s.route(method, target, body)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(input.Request.URL.Query())) {
		if input.Route.Operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return fmt.Errorf("request %s %s: unknown query parameter %q", method, target, name)
		}
	}
	if err := openapi3filter.ValidateRequest(context.Background(), input); err != nil {
		return fmt.Errorf("request %s %s: %w", method, target, err)
	}
	return nil
}

// CheckReply validates a reply's status and body.
func (s *Schema) CheckReply(method, target string, status int, body []byte) error {
	input, err := s.route(method, target, nil)
	if err != nil {
		return err
	}
	err = openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input,
		Status:                 status,
		Header:                 input.Request.Header,
		Body:                   io.NopCloser(bytes.NewReader(body)),
		Options:                input.Options,
	})
	if err != nil {
		return fmt.Errorf("reply %d to %s %s: %w", status, method, target, err)
	}
	return nil
}

func (s *Schema) route(method, target string, body []byte) (*openapi3filter.RequestValidationInput, error) {
	r, err := http.NewRequest(method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	options := &openapi3filter.Options{
		AuthenticationFunc:    openapi3filter.NoopAuthenticationFunc,
		IncludeResponseStatus: true,
		SkipSettingDefaults:   true,
	}
	// The default text quotes the value, which may be a secret.
	options.WithCustomSchemaErrorFunc(func(e *openapi3.SchemaError) string {
		return "/" + strings.Join(e.JSONPointer(), "/") + ": " + e.Reason
	})
	for _, template := range s.doc.Paths.InMatchingOrder() {
		params, ok := match("/v1"+template, r.URL.Path)
		if item := s.doc.Paths.Value(template); ok && item.Operations()[method] != nil {
			return &openapi3filter.RequestValidationInput{
				Request: r, PathParams: params, Options: options,
				Route: &routers.Route{Spec: s.doc, Path: template, PathItem: item, Method: method, Operation: item.Operations()[method]},
			}, nil
		}
	}
	return nil, fmt.Errorf("%s %s is not in the schema", method, r.URL.Path)
}

func match(template, path string) (map[string]string, bool) {
	want, got := strings.Split(template, "/"), strings.Split(path, "/")
	if len(want) != len(got) {
		return nil, false
	}
	params := map[string]string{}
	for i, segment := range want {
		if strings.HasPrefix(segment, "{") {
			params[strings.Trim(segment, "{}")] = got[i]
		} else if segment != got[i] {
			return nil, false
		}
	}
	return params, true
}
