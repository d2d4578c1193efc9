package operate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

func checkLane(lane string) error {
	if slices.Contains(channel.Names, lane) {
		return nil
	}
	return ledger.NotFound(fmt.Sprintf("no lane named %q has a pace; those that do are %s", lane, strings.Join(channel.Names, ", ")))
}

// LanePace returns a lane's pace as the servers have it, whatever this process's settings.
func (o *Operator) LanePace(ctx context.Context, lane string) (ledger.LanePace, error) {
	if err := checkLane(lane); err != nil {
		return ledger.LanePace{}, err
	}
	paces, err := o.Ledger.Lanes.Paces(ctx)
	if i := slices.IndexFunc(paces, func(p ledger.LanePace) bool { return p.Lane == lane }); i >= 0 {
		return paces[i], err
	}
	return ledger.LanePace{Lane: lane}, err
}

// SetPace slows a lane from its next call, in every process, until ResetPace. It refuses a pace above the configured one.
func (o *Operator) SetPace(ctx context.Context, lane, value string) (p ledger.LanePace, changed bool, err error) {
	if err := checkLane(lane); err != nil {
		return p, false, err
	}
	chosen, err := ParsePace(lane, value)
	if err != nil {
		return p, false, err
	}
	return o.Ledger.Lanes.SetPace(ctx, lane, chosen)
}

// ParsePace reads a pace that someone wants for a lane.
func ParsePace(lane, value string) (*pace.Pace, error) {
	chosen, err := pace.Parse(value)
	if err != nil {
		return nil, fmt.Errorf("%q is not a pace; write recipients/period, such as 1000/5s or 50000/24h", value)
	} else if chosen.Off() {
		return nil, fmt.Errorf("off means no limit, and only the server's setting can be that; "+
			"to go back to the setting, run: drumbeat pace %s --reset; to stop sending, run: drumbeat pause --all", lane)
	}
	return &chosen, nil
}

// ResetPace gives a lane back its configured pace.
func (o *Operator) ResetPace(ctx context.Context, lane string) (p ledger.LanePace, changed bool, err error) {
	if err := checkLane(lane); err != nil {
		return p, false, err
	}
	return o.Ledger.Lanes.SetPace(ctx, lane, nil)
}
