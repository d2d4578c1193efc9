package outbox

import (
	"strings"
	"testing"
)

func TestALongNoticeIsCutBeforeItsLink(t *testing.T) {
	const link = LinkLine + "https://mail.example.com/console/run?id=7"
	if got := escapeToFit(strings.Repeat("<", 5000) + link); !strings.HasSuffix(got, "&lt;…"+link) || len(got) >= 4000 {
		t.Errorf("%d bytes, ending %q", len(got), got[len(got)-80:])
	}
	if got := escapeToFit("a name" + LinkLine + "<!channel>" + strings.Repeat("&", 5000)); strings.Contains(got, "<") || len(got) >= 4000 {
		t.Errorf("text that poses as a link became %d bytes: %.80q", len(got), got)
	}
}
