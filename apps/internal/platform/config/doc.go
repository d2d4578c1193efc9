// Package config reads settings from the environment.
//
// As with package flag, one call both declares a setting and reads it, so its name, default, form and description
// stand in one place. That call is a [Lookup], which [Env.Lookup] provides:
//
//	env := config.NewEnv(os.Environ(), readSecret)
//	settings := config.Read(env.Lookup, channels)
//	region := env.Lookup(config.Setting{Name: "SES_REGION", Doc: "Where the sender's domain is verified"})
//	err := env.Err()
//
// [Read] declares the core's settings, and each provider declares its own. Once all have been read, the [Env] knows
// every bad value, every secret to blank in logs, and every variable that nothing declared.
// docs/reference/settings.md is generated from the declarations.
package config
