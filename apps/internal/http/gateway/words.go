package gateway

import (
	"net/http"

	"golang.org/x/text/language"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
)

// words is all that the preference page says, in one language.
type words struct {
	Lang, OtherLang, OtherLangName string

	Title, Ask, Unsubscribe, Unsubscribed   string
	Choose, Save, Saved                     string
	Stop, StopMeans, Stopped, ServiceGoesOn string
	BlockedNote                             string
	ChannelLabel                            func(channel.Descriptor) string

	BadLink, BadRequest, Unavailable problem
}

type problem struct{ Title, Advice string }

var english = &words{
	Lang: "en", OtherLang: "ko", OtherLangName: "한국어",
	Title:         "Your preferences",
	Ask:           "Stop getting these messages?",
	Unsubscribe:   "Unsubscribe",
	Unsubscribed:  "You are unsubscribed from these messages.",
	Choose:        "Choose what you get",
	Save:          "Save choices",
	Saved:         "Your choices are saved.",
	Stop:          "Stop everything",
	StopMeans:     "Or stop every topic on every channel, including new ones.",
	Stopped:       "You are unsubscribed from everything.",
	ServiceGoesOn: "Service notices, such as a change of terms, are still sent.",
	BlockedNote:   "Messages to this address are switched off, whatever you choose here. To get them again, please contact the sender.",
	ChannelLabel:  func(d channel.Descriptor) string { return d.Label },

	BadLink:     problem{"This link does not work", "Part of it may be missing. Please open it again from the email, or copy all of it."},
	BadRequest:  problem{"Nothing was changed", "The request could not be read. Please open the link in the email again."},
	Unavailable: problem{"Please try again in a minute", "Your preferences cannot be reached just now."},
}

var korean = &words{
	Lang: "ko", OtherLang: "en", OtherLangName: "English",
	Title:         "수신 설정",
	Ask:           "이 소식을 그만 받으시겠어요?",
	Unsubscribe:   "수신 거부",
	Unsubscribed:  "이 소식의 수신이 거부되었습니다.",
	Choose:        "받을 소식 선택",
	Save:          "설정 저장",
	Saved:         "설정이 저장되었습니다.",
	Stop:          "모두 수신 거부",
	StopMeans:     "앞으로 추가되는 것을 포함해 모든 주제와 채널의 수신을 한 번에 거부할 수 있습니다.",
	Stopped:       "모든 소식의 수신이 거부되었습니다.",
	ServiceGoesOn: "약관 변경 등 서비스 이용에 필요한 안내는 계속 발송됩니다.",
	BlockedNote:   "이 주소로는 아래 설정과 관계없이 발송이 중지되어 있습니다. 다시 받으시려면 보낸 곳에 문의해 주세요.",
	ChannelLabel:  func(d channel.Descriptor) string { return d.KoreanLabel },

	BadLink:     problem{"사용할 수 없는 링크입니다", "링크의 일부가 빠졌을 수 있습니다. 이메일에서 다시 열거나 링크 전체를 복사해 주세요."},
	BadRequest:  problem{"변경된 내용이 없습니다", "요청을 읽을 수 없습니다. 이메일의 링크를 다시 열어 주세요."},
	Unavailable: problem{"잠시 후 다시 시도해 주세요", "지금은 수신 설정을 불러올 수 없습니다."},
}

// wordsFor goes by the page's own switch, then by a mail that was in Korean, then by the browser.
func wordsFor(r *http.Request, mailInKorean bool) *words {
	known := map[string]*words{english.Lang: english, korean.Lang: korean}
	if chosen := known[r.URL.Query().Get("lang")]; chosen != nil {
		return chosen
	}
	if mailInKorean {
		return korean
	}
	// The parser is slow on a long header, and no browser's is.
	accepted := r.Header.Get("Accept-Language")
	tags, _, _ := language.ParseAcceptLanguage(accepted[:min(len(accepted), 256)])
	for _, tag := range tags {
		if base, _ := tag.Base(); known[base.String()] != nil {
			return known[base.String()]
		}
	}
	return english
}
