package sandbox

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"math/big"
	"sync"
)

// The accounts that exist. None of it is secret.
const (
	apnsKeyID      = "SANDBOXKEY"
	apnsTeamID     = "SANDBOXTM1"
	apnsTopic      = "com.example.app"
	fcmProject     = "sandbox-project"
	fcmEmail       = "drumbeat@sandbox-project.example.com"
	twilioSID      = "AC" + "00000000000000000000000000000000"
	twilioToken    = "sandbox-auth-token"
	twilioFrom     = "+15005550006"
	batchSecretKey = "the sandbox's webhook channel."
)

// Settings returns the settings, as NAME=value without DRUMBEAT_, that lead push, SMS and the webhook channel to s at
// baseURL. The values are the same in every process, and need no quoting in a shell.
func (*Server) Settings(baseURL string) []string {
	credentials := encodeJSON(map[string]string{
		"type": "service_account", "project_id": fcmProject, "client_email": fcmEmail,
		"private_key_id": "sandbox", "private_key": inPEM(fcmKey()), "token_uri": baseURL + "/token",
	})
	inBase64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	return []string{
		"APNS_URL=" + baseURL, "APNS_KEY=" + inBase64(inPEM(apnsKey())), "APNS_KEY_ID=" + apnsKeyID, "APNS_TEAM_ID=" + apnsTeamID, "APNS_TOPIC=" + apnsTopic,
		"FCM_URL=" + baseURL, "FCM_CREDENTIALS=" + inBase64(credentials),
		"TWILIO_URL=" + baseURL, "TWILIO_ACCOUNT_SID=" + twilioSID, "TWILIO_AUTH_TOKEN=" + twilioToken, "TWILIO_FROM=" + twilioFrom,
		"WEBHOOK_URL=" + baseURL + "/webhook", "WEBHOOK_SECRET=whsec_" + inBase64(batchSecretKey),
	}
}

// The keys are derived, so that settings outlive a restart and the repository holds nothing that looks like a credential.
var (
	apnsKey = sync.OnceValue(func() *ecdsa.PrivateKey {
		return must(ecdsa.ParseRawPrivateKey(elliptic.P256(), bytes.Repeat([]byte("apns"), 8)))
	})
	fcmKey = sync.OnceValue(func() *rsa.PrivateKey {
		const exponent = 65537
		one, p, q := big.NewInt(1), primeFrom(0xc3), primeFrom(0xe5)
		totient := new(big.Int).Mul(new(big.Int).Sub(p, one), new(big.Int).Sub(q, one))
		key := &rsa.PrivateKey{
			PublicKey: rsa.PublicKey{N: new(big.Int).Mul(p, q), E: exponent},
			D:         new(big.Int).ModInverse(big.NewInt(exponent), totient), Primes: []*big.Int{p, q},
		}
		key.Precompute()
		return key
	})
)

// primeFrom returns the first prime from 64 of this byte.
func primeFrom(fill byte) *big.Int {
	n := new(big.Int).SetBytes(bytes.Repeat([]byte{fill}, 64))
	for !n.ProbablyPrime(0) {
		n.Add(n, big.NewInt(1))
	}
	return n
}

func inPEM(key any) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic("sandbox: " + err.Error()) // only our own or checked values get here
	}
	return value
}
