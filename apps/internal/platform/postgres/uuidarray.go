package postgres

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgtype"
)

// UUIDs is an argument of the type uuid[], written without an allocation for each element.
type UUIDs [][16]byte

type uuidArrayCodec struct{ pgtype.Codec }

func useUUIDArrayCodec(types *pgtype.Map) {
	general, _ := types.TypeForOID(pgtype.UUIDArrayOID)
	types.RegisterType(&pgtype.Type{Name: general.Name, OID: general.OID, Codec: uuidArrayCodec{general.Codec}})
}

func (c uuidArrayCodec) PlanEncode(types *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.(UUIDs); ok && format == pgtype.BinaryFormatCode {
		return uuidsPlan{}
	}
	return c.Codec.PlanEncode(types, oid, format, value)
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
