package postgres

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgtype"
)

// UUIDs is an argument of the type uuid[].
type UUIDs [][16]byte

// arrayCodec writes a []string or UUIDs, and reads a []string, in one go. The driver's
// own way allocates for each element, and every batch is an array of a thousand.
type arrayCodec struct{ pgtype.Codec }

func useArrayCodec(types *pgtype.Map) {
	for _, oid := range []uint32{pgtype.TextArrayOID, pgtype.UUIDArrayOID} {
		general, _ := types.TypeForOID(oid)
		types.RegisterType(&pgtype.Type{Name: general.Name, OID: oid, Codec: arrayCodec{general.Codec}})
	}
}

func (c arrayCodec) PlanEncode(types *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.([]string); ok && oid == pgtype.TextArrayOID && format == pgtype.BinaryFormatCode {
		return stringsPlan{}
	}
	if _, ok := value.(UUIDs); ok && oid == pgtype.UUIDArrayOID && format == pgtype.BinaryFormatCode {
		return uuidsPlan{}
	}
	return c.Codec.PlanEncode(types, oid, format, value)
}

func (c arrayCodec) PlanScan(types *pgtype.Map, oid uint32, format int16, target any) pgtype.ScanPlan {
	if _, ok := target.(*[]string); ok && oid == pgtype.TextArrayOID && format == pgtype.BinaryFormatCode {
		return stringsPlan{c.Codec.PlanScan(types, oid, format, new(pgtype.FlatArray[string]))}
	}
	return c.Codec.PlanScan(types, oid, format, target)
}

// In the binary form, an array of one dimension starts with five words: its
// dimensions, whether it has NULLs, the elements' type, its length and its first index.
const arrayHeaderBytes = 20

func appendArrayHeader(out []byte, elementType, length int) []byte {
	for _, word := range []int{1, 0, elementType, length, 1} {
		out = binary.BigEndian.AppendUint32(out, uint32(word))
	}
	return out
}

type uuidsPlan struct{}

func (uuidsPlan) Encode(value any, out []byte) ([]byte, error) {
	ids := value.(UUIDs)
	out = appendArrayHeader(out, pgtype.UUIDOID, len(ids))
	for i := range ids {
		out = append(binary.BigEndian.AppendUint32(out, 16), ids[i][:]...)
	}
	return out, nil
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
