// Package gateway serves the routes that need no key: the preference page behind unsubscribe links,
// providers' webhooks, and /healthz. [Gateway.Handler] routes them, and [Server] serves them.
//
// A link is signed and names its person, so the page has no session. A GET shows their choices, and a POST
// changes them. A webhook's provider checks the signature and returns delivery events. Each is stored in
// one transaction with the suppression that it causes, before the provider is answered.
package gateway
