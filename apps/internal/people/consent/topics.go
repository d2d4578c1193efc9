package consent

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// MostOffered bounds the preference page.
const MostOffered = 200

// Offer is a kind of message that the preference page lets people choose.
type Offer struct {
	Kind
	Title, KoreanTitle string
}

// A topic that is not listed is still shown to whoever has had it or has chosen about it.
const offersSQL = `
	SELECT channel, topic, coalesce(title, topic), coalesce(title_ko, title, topic) FROM (
		SELECT channel, topic, bool_or(own) AS own FROM (
			SELECT channel, topic, false AS own FROM drumbeat.sent_topics
			UNION ALL
			SELECT *, true FROM unnest($1::text[], $2::text[])) kinds
		GROUP BY 1, 2) kinds
	LEFT JOIN drumbeat.topics ON name = topic
	WHERE (own OR listed IS NOT false) AND channel <> '' AND topic NOT IN ('', 'service')
	ORDER BY own DESC, topic, channel LIMIT $3`

// Offers returns the kinds that have gone out, and a person's own, in no order.
func (s *Store) Offers(ctx context.Context, own []Kind) ([]Offer, error) {
	var channels, topics []string
	for _, kind := range own {
		channels, topics = append(channels, kind.Channel), append(topics, kind.Topic)
	}
	rows, _ := s.Pool.Query(ctx, offersSQL, channels, topics, MostOffered)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Offer])
}
