package access

import "slices"

// Role is the kind of a key. The names are stored, so they never change.
type Role string

// The table of permissions says what each may do.
const (
	Sender   Role = "sender"
	Viewer   Role = "viewer"
	Support  Role = "support"
	Author   Role = "author"
	Operator Role = "operator"
)

// Roles lists them all.
var Roles = []Role{Sender, Viewer, Support, Author, Operator}

// Permission is something that some roles may do. Its value completes "this key may not".
type Permission string

const (
	// Send is the API.
	Send Permission = "send single messages"
	// Scrape is /metrics.
	Scrape Permission = "read metrics"
	// Browse is signing in, and reading campaigns and runs.
	Browse Permission = "use the console"
	// LookUp is reading what is known of a person, and who is in a run.
	LookUp Permission = "look people up"
	// ChangePeople is unsubscribing, restoring, lifting a suppression and forgetting.
	ChangePeople Permission = "change what is kept of a person"
	// Draft is writing drafts, reading their plans, and sending tests to the listed addresses.
	Draft Permission = "write drafts"
	// Publish is making a draft live, scheduling or starting it, and choosing where tests may go.
	Publish Permission = "publish or start a campaign"
	// Steer is every action on a run or a lane.
	Steer Permission = "steer runs"
)

var permissions = map[Role][]Permission{
	Sender:   {Send},
	Viewer:   {Browse, LookUp, Scrape},
	Support:  {Browse, LookUp, ChangePeople},
	Author:   {Browse, Draft},
	Operator: {Browse, LookUp, Scrape, ChangePeople, Draft, Publish, Steer},
}

// May reports whether the role has a permission. One that this build does not know has none.
func (r Role) May(p Permission) bool { return slices.Contains(permissions[r], p) }

// Roles lists those that have the permission.
func (p Permission) Roles() (roles []string) {
	for _, role := range Roles {
		if role.May(p) {
			roles = append(roles, string(role))
		}
	}
	return roles
}
