package message

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/locales"
)

const (
	// Holdout stands in place of a variant for those who get nothing, and is their reason.
	Holdout = "holdout"
	// OnlyVariant names the content of a campaign that has no variants.
	OnlyVariant = "default"
)

// VariantNames returns them in alphabetical order, so the first is the first variant. There is always one.
func (c Content) VariantNames() []string {
	if len(c.Variants) == 0 {
		return []string{OnlyVariant}
	}
	return slices.Sorted(maps.Keys(c.Variants))
}

// CheckVariant refuses a name that is not among VariantNames.
func (c Content) CheckVariant(name string) error {
	if names := c.VariantNames(); !slices.Contains(names, name) {
		return fmt.Errorf("there is no variant %.60q; the campaign has %s", name, strings.Join(names, ", "))
	}
	return nil
}

// WithVariant returns the content with one variant laid over it, language by language, and no variants left.
// A name that it lacks gives the first.
func (c Content) WithVariant(name string) Content {
	variant, found := c.Variants[name]
	if !found {
		variant = c.Variants[c.VariantNames()[0]]
	}
	laid := variant.filledFrom(c)
	c.From, c.ReplyTo, c.Subject, c.Text, c.HTML, c.ProviderTemplate = laid.From, laid.ReplyTo, laid.Subject, laid.Text, laid.HTML, laid.ProviderTemplate
	if variant.Data != nil {
		c.Data = variant.Data
	}
	if len(variant.Translations) > 0 {
		c.Translations = layTranslations(variant.Translations, c.Translations)
	}
	c.Variants = nil
	return c
}

func layTranslations(over, under map[string]Content) map[string]Content {
	laid := maps.Clone(over)
	spelt := map[string]string{}
	for locale := range over {
		spelt[locales.Normal(locale)] = locale
	}
	for locale, content := range under {
		if own, has := spelt[locales.Normal(locale)]; has {
			laid[own] = over[own].filledFrom(content)
		} else {
			laid[locale] = content
		}
	}
	return laid
}

// Variant is one of a campaign's, checked and parsed.
type Variant struct {
	Name string
	*Message
}

// CompileVariants is Compile for each of VariantNames.
func CompileVariants(content Content) (all []Variant, err error) {
	for _, name := range content.VariantNames() {
		laid := content.WithVariant(name)
		m, err := Compile(laid)
		if len(content.Variants) > 0 && err == nil && !content.NotAtHand {
			err = laid.checkWhole()
		}
		if err != nil {
			return nil, fmt.Errorf("%s%w", content.VariantPrefix(name), err)
		}
		all = append(all, Variant{name, m})
	}
	return all, nil
}

// VariantPrefix starts a message about one variant. It is empty for content that has none.
func (c Content) VariantPrefix(name string) string {
	if len(c.Variants) == 0 {
		return ""
	}
	return "variant " + name + ": "
}

// checkWhole asks of a variant what the table's constraints ask of a campaign that has none.
func (c Content) checkWhole() error {
	const either = "give it there, or in the campaign's own columns"
	switch ch := channel.Of(c.Channel); {
	case c.ProviderTemplate != "" && c.Text+c.HTML != "":
		return errors.New("it has both a body and provider_template; keep one")
	case c.Data != nil && ch.Name != channel.Push && ch.Name != channel.Webhook:
		return errors.New("data is for the channels push and webhook; remove it")
	case ch.Name != channel.Email || c.ProviderTemplate != "":
		return nil
	case c.From == "":
		return fmt.Errorf("from_address is missing; %s", either)
	case c.Subject == "":
		return fmt.Errorf("subject is missing; %s", either)
	case c.Text+c.HTML == "":
		return errors.New("text_body and html_body are both missing; give one there, or in the campaign's own columns")
	}
	return nil
}
