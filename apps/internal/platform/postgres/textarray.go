package postgres

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgtype"
)

// In the binary form, an array of one dimension starts with five words: its
// dimensions, whether it has NULLs, the elements' type, its length and its first index.
const arrayHeaderBytes = 20

func appendArrayHeader(out []byte, elementType, length int) []byte {
	for _, word := range []int{1, 0, elementType, length, 1} {
		out = binary.BigEndian.AppendUint32(out, uint32(word))
	}
	return out
}

// textArrayCodec writes and reads a []string in one go. The driver's own way
// allocates for each element, and every batch is an array of a thousand.
type textArrayCodec struct{ pgtype.Codec }

func useTextArrayCodec(types *pgtype.Map) {
	general, _ := types.TypeForOID(pgtype.TextArrayOID)
	types.RegisterType(&pgtype.Type{Name: general.Name, OID: general.OID, Codec: textArrayCodec{general.Codec}})
}

func (c textArrayCodec) PlanEncode(types *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.([]string); ok && format == pgtype.BinaryFormatCode {
		return stringsPlan{}
	}
	return c.Codec.PlanEncode(types, oid, format, value)
}

func (c textArrayCodec) PlanScan(types *pgtype.Map, oid uint32, format int16, target any) pgtype.ScanPlan {
	if _, ok := target.(*[]string); ok && format == pgtype.BinaryFormatCode {
		return stringsPlan{c.Codec.PlanScan(types, oid, format, new(pgtype.FlatArray[string]))}
	}
	return c.Codec.PlanScan(types, oid, format, target)
}

type stringsPlan struct{ general pgtype.ScanPlan }

func (stringsPlan) Encode(value any, out []byte) ([]byte, error) {
	texts := value.([]string)
	if texts == nil {
		return nil, nil
	}
	out = appendArrayHeader(out, pgtype.TextOID, len(texts))
	for _, text := range texts {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(text))), text...)
	}
	return out, nil
}

func (p stringsPlan) Scan(source []byte, target any) error {
	word := func(at int) int { return int(binary.BigEndian.Uint32(source[at:])) }
	if len(source) < arrayHeaderBytes || word(0) != 1 || word(4) != 0 {
		return p.general.Scan(source, (*pgtype.FlatArray[string])(target.(*[]string)))
	}
	texts, all, at := make([]string, word(12)), string(source), arrayHeaderBytes
	for i := range texts {
		end := at + 4 + word(at)
		texts[i], at = all[at+4:end], end
	}
	*target.(*[]string) = texts
	return nil
}
