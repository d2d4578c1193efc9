package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/sheet"
)

// Results writes a finished run's files to S3. It is the outbox's sink for run IDs.
type Results struct {
	Runs   report.Runs
	S3     *s3.Client
	Bucket string
}

type manifest struct {
	report.RunStatus
	Reasons []tally.Reason `json:"reasons"`
	// Files maps each outcome to its key.
	Files map[string]string `json:"files"`
}

// Deliver implements outbox.Sink. The manifest goes last, so a reader who finds it finds all the rest.
func (r Results) Deliver(ctx context.Context, payload string) error {
	runID, err := strconv.ParseInt(payload, 10, 64)
	if err != nil {
		return err
	}
	status, err := r.Runs.Status(ctx, runID)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil // the run has been deleted
	} else if err != nil || status.FinishedAt == nil {
		return err // a run that has been redriven since is written when it finishes again
	}
	reasons, err := r.Runs.Reasons(ctx, runID)
	if err != nil {
		return err
	}
	m := manifest{status, reasons, map[string]string{}}
	folder := fmt.Sprintf("runs/%d/", runID)
	for i, people := range []int64{m.Sent, m.Skipped, m.Failed, m.Unknown} {
		outcome := tally.Outcomes[i]
		m.Files[outcome] = folder + outcome + ".csv"
		if err := r.putOutcome(ctx, m.Files[outcome], runID, outcome, people); err != nil {
			return err
		}
	}
	body, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	if err := r.put(ctx, folder+"manifest.json", "application/json", bytes.NewReader(body)); err != nil {
		return err
	}
	// If the run has finished again meanwhile, these files may have replaced newer ones.
	latest, err := r.Runs.Status(ctx, runID)
	if err == nil && latest.FinishedAt != nil && !latest.FinishedAt.Equal(*m.FinishedAt) {
		return fmt.Errorf("run %d finished again while its files were being written", runID)
	}
	return err
}

// putOutcome goes by way of a file, because S3 needs the length first and twenty million IDs do not fit in memory.
func (r Results) putOutcome(ctx context.Context, key string, runID int64, outcome string, people int64) error {
	file, err := os.CreateTemp("", "drumbeat-results-*.csv")
	if err != nil {
		return err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()

	out := sheet.NewWriter(file)
	err = out.Write("user_id", "reason")
	if err == nil && people > 0 {
		err = r.Runs.EachOutcome(ctx, runID, outcome, func(o report.Outcome) error {
			people--
			return out.Write(o.UserID, o.Reason)
		})
	}
	if err := errors.Join(err, out.Flush()); err != nil {
		return fmt.Errorf("write %s: %w", key, err)
	}
	if people != 0 {
		return fmt.Errorf("run %d changed while %s was being written", runID, key)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return r.put(ctx, key, "text/csv; charset=utf-8", file)
}

func (r Results) put(ctx context.Context, key, contentType string, body io.Reader) error {
	if _, err := r.S3.PutObject(ctx, &s3.PutObjectInput{Bucket: &r.Bucket, Key: &key, ContentType: &contentType, Body: body}); err != nil {
		return fmt.Errorf("write s3://%s/%s: %w", r.Bucket, key, err)
	}
	return nil
}
