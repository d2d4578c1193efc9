package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
)

const (
	preferencesPath = "/v1/users/{id}/preferences"
	mostChoices     = 200
	choicesExample  = `{"preferences": [{"channel": "email", "topic": "offers", "wanted": true}]}`
)

// mountPreferences adds the routes by which an application's own settings page reads and changes a user's choices.
func (a *API) mountPreferences(mux *http.ServeMux, senders *limits.Limits) {
	const needsSender = "this key may not read or change preferences; make one with: drumbeat keys create NAME"
	mux.Handle("GET "+preferencesPath, senders.Handler(a.Keys.Require(a.showPreferences, needsSender, access.Send)))
	mux.Handle("PUT "+preferencesPath, senders.Handler(a.Keys.Require(a.setPreferences, needsSender, access.Send)))
	mux.HandleFunc(preferencesPath, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", "GET, HEAD, PUT")
		writeProblem(w, r, limits.Refusal{Status: http.StatusMethodNotAllowed, Why: "this path takes GET, HEAD, PUT"})
	})
}

// owner returns whom a request's path names.
func (a *API) owner(r *http.Request) (consent.Owner, error) {
	if key := access.KeyOf(r); key.Templates != nil || key.UsersOnly {
		return consent.Owner{}, limits.Refusal{Status: http.StatusForbidden, Why: "a key with limits may not read or change preferences; make one without: drumbeat keys create NAME"}
	}
	owner, err := a.Operator.Audience.OwnerOfID(r.Context(), r.PathValue("id"))
	if audience.IsFault(err) {
		err = limits.Refusal{Status: http.StatusUnprocessableEntity, Why: err.Error(), Field: "id"}
	}
	return owner, err
}

func (a *API) showPreferences(w http.ResponseWriter, r *http.Request, _ []byte) error {
	owner, err := a.owner(r)
	if err != nil {
		return err
	}
	return a.writePreferences(w, r, owner)
}

func (a *API) setPreferences(w http.ResponseWriter, r *http.Request, body []byte) error {
	owner, err := a.owner(r)
	if err != nil {
		return err
	}
	choices, err := parseChoices(body, owner)
	if err != nil {
		return err
	}
	if _, err := a.Consent.Choose(r.Context(), consent.Origin{Route: consent.RouteAPI, Actor: access.KeyOf(r).String()}, choices...); err != nil {
		return err
	}
	return a.writePreferences(w, r, owner)
}

type subscription struct {
	Channel    string  `json:"channel"`
	Topic      *string `json:"topic"`
	Subscribed bool    `json:"subscribed"`
	Reason     *string `json:"reason"`
	Locked     bool    `json:"locked"`
}

func (a *API) writePreferences(w http.ResponseWriter, r *http.Request, owner consent.Owner) error {
	p, err := a.Operator.Preferences(r.Context(), owner.UserID)
	if err != nil {
		return err
	} else if p.Unread != nil && !audience.IsFault(p.Unread) { // a topic whose only_if is at fault reaches nobody, as is shown
		return p.Unread
	}
	all := make([]subscription, len(p.Subscriptions))
	for i, s := range p.Subscriptions {
		all[i] = subscription{s.Channel, nullIfEmpty(s.Topic), s.Gets(), nullIfEmpty(s.Reason), s.Locked}
	}
	w.Header().Set("Cache-Control", "no-store")
	writeJSON(w, "application/json", http.StatusOK, struct {
		UserID      string         `json:"user_id"`
		Preferences []subscription `json:"preferences"`
	}{owner.UserID, all})
	return nil
}

func nullIfEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// parseChoices refuses an unknown or empty field, since a channel or a topic that is left out stands for all.
// It puts the widest first, so that the narrower ones are exceptions to it in whatever order they came.
func parseChoices(body []byte, owner consent.Owner) (choices []consent.Choice, _ error) {
	if !json.Valid(body) {
		return nil, limits.Refusal{Status: http.StatusBadRequest, Why: "the body is not JSON; send one such as " + choicesExample}
	}
	refuse := func(field, why string) error {
		return limits.Refusal{Status: http.StatusUnprocessableEntity, Why: why, Field: field}
	}
	var request struct {
		Preferences []struct {
			Channel, Topic *string
			Wanted         *bool
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&request)
	if mistyped, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		field := strings.ToLower(mistyped.Field)
		return nil, refuse(field, fmt.Sprintf("%s cannot be a JSON %s; send a body such as %s", cmp.Or(field, "the body"), mistyped.Value, choicesExample))
	} else if err != nil {
		return nil, refuse("", fmt.Sprintf("the body has an %.100s; send one such as %s", strings.TrimPrefix(err.Error(), "json: "), choicesExample))
	} else if len(request.Preferences) == 0 || len(request.Preferences) > mostChoices {
		return nil, refuse("preferences", fmt.Sprintf("preferences must list 1 to %d choices, as in %s", mostChoices, choicesExample))
	}
	for i, given := range request.Preferences {
		field := fmt.Sprintf("preferences.%d", i)
		kind, err := consent.ParseKind(blankIfEmpty(given.Channel), blankIfEmpty(given.Topic))
		switch {
		case err != nil:
			name, _, _ := strings.Cut(err.Error(), " ")
			return nil, refuse(field+"."+name, err.Error())
		case given.Wanted == nil:
			return nil, refuse(field+".wanted", "wanted must be true or false")
		case slices.ContainsFunc(choices, func(c consent.Choice) bool { return c.Kind == kind && c.Wanted != *given.Wanted }):
			return nil, refuse(field, "an earlier entry says the opposite about this channel and topic; keep one")
		}
		choices = append(choices, consent.Choice{Owner: owner, Kind: kind, Wanted: *given.Wanted})
	}
	slices.SortStableFunc(choices, func(a, b consent.Choice) int { return cmp.Compare(narrowness(a.Kind), narrowness(b.Kind)) })
	return choices, nil
}

// blankIfEmpty turns an empty string into a blank one, which ParseKind refuses.
func blankIfEmpty(field *string) string {
	if field == nil {
		return ""
	}
	return cmp.Or(*field, " ")
}

func narrowness(k consent.Kind) int { return 2*min(len(k.Topic), 1) + min(len(k.Channel), 1) }
