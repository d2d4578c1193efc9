package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// policy is the part of IAM's language that the module uses.
type policy struct {
	Version   string
	Statement []statement
}

type statement struct {
	Sid, Effect      string
	Action, Resource []string
	Condition        json.RawMessage
}

// parsePolicy refuses what it would misjudge, such as NotAction.
func parsePolicy(text string) (p policy, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&p)
	return p, err
}

// allows takes the worse side of every condition: a Deny with one applies, and an Allow with one does not.
func (p policy) allows(c call) (allowed bool) {
	for _, s := range p.Statement {
		if !anyMatches(s.Action, c.action) || !anyMatches(s.Resource, c.resource) {
			continue
		}
		if s.Effect != "Allow" {
			return false
		}
		allowed = allowed || s.Condition == nil
	}
	return allowed
}

func anyMatches(patterns []string, text string) bool {
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$").MatchString(text)
	})
}

func (p policy) without(action string) (smaller policy) {
	for _, s := range p.Statement {
		s.Action = slices.DeleteFunc(slices.Clone(s.Action), func(a string) bool { return a == action })
		smaller.Statement = append(smaller.Statement, s)
	}
	return smaller
}

// checkRoles also takes each call's action out of the policy. That shows that
// the check can fail, and that no wildcard has let the call through.
func (s *rehearsal) checkRoles() {
	var errs []error
	for _, r := range s.deployed.resources["aws_lambda_function"] {
		role := s.deployed.find("aws_iam_role", func(role resource) bool { return role.ARN == r.Role })
		p, err := parsePolicy(s.deployed.find("aws_iam_role_policy", func(p resource) bool { return p.Role == role.Name }).Policy)
		if err != nil {
			s.Fatalf("read the policy of %s: %v", r.FunctionName, err)
		}
		var actions []string
		for _, c := range s.functions[r.ARN].recorder.calls() {
			actions = append(actions, c.action)
			if !p.allows(c) {
				errs = append(errs, fmt.Errorf("%s called %s on %s, which its role does not allow", r.FunctionName, c.action, c.resource))
			} else if p.without(c.action).allows(c) {
				errs = append(errs, fmt.Errorf("%s may call %s through a wildcard", r.FunctionName, c.action))
			}
		}
		if len(actions) == 0 {
			errs = append(errs, fmt.Errorf("no call of %s was recorded", r.FunctionName))
		}
		fmt.Printf("           %s: %s\n", r.FunctionName, strings.Join(slices.Compact(actions), " "))
	}
	s.Check(errors.Join(errs...))
}

// checkURLPermissions asks moto, since the provider keeps these two out of the state.
func (s *rehearsal) checkURLPermissions() {
	// moto reads the service from this, and checks no signature.
	client := servers.Client{Header: map[string]string{"Authorization": "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/lambda/aws4_request"}}
	body := servers.Must(client.Do(s.ctx, http.MethodGet, s.moto.JoinPath("2015-03-31/functions", gatewayName, "policy").String(), ""))
	answer := servers.Decode[struct{ Policy string }](body)
	// moto keeps a permission's fields as they came, where AWS would make conditions of them.
	type permission struct {
		Effect, Principal, Action, FunctionURLAuthType string
		InvokedViaFunctionURL                          bool
	}
	granted := servers.Decode[struct{ Statement []permission }]([]byte(answer.Policy))
	want := []permission{{"Allow", "*", "lambda:InvokeFunctionUrl", "NONE", false}, {"Allow", "*", "lambda:InvokeFunction", "", true}}
	if !slices.Equal(granted.Statement, want) {
		s.Fatalf("the gateway's policy is %s; want %v", answer.Policy, want)
	}
}
