package keepalive

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"reflect"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

// WriteEnvelopes writes the plan's unsigned transactions in order, one base64 envelope a line. Their sequence numbers
// count up from first.
func (p *Plan) WriteEnvelopes(out io.Writer, source xdr.AccountId, first int64) error {
	if first < 1 || first-1 > math.MaxInt64-int64(len(p.transactions)) {
		return fault.New(query.ErrInvalid, "account %s has too few sequence numbers left for %d transactions", source.Address(), len(p.transactions))
	}
	for i, tx := range p.transactions {
		envelope, err := tx.envelope(source, first+int64(i))
		if err == nil {
			_, err = fmt.Fprintln(out, base64.StdEncoding.EncodeToString(envelope))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (tx transaction) envelope(source xdr.AccountId, sequence int64) ([]byte, error) {
	body := xdr.OperationBody{Type: xdr.OperationTypeExtendFootprintTtl, ExtendFootprintTtlOp: &xdr.ExtendFootprintTtlOp{ExtendTo: xdr.Uint32(tx.extendTo)}}
	if tx.restore {
		body = xdr.OperationBody{Type: xdr.OperationTypeRestoreFootprint, RestoreFootprintOp: &xdr.RestoreFootprintOp{}}
	}
	bare, err := rawxdr.Append(nil, &xdr.TransactionEnvelope{Type: xdr.EnvelopeTypeEnvelopeTypeTx, V1: &xdr.TransactionV1Envelope{Tx: xdr.Transaction{
		SourceAccount: source.ToMuxedAccount(), Fee: xdr.Uint32(tx.maxFee), SeqNum: xdr.SequenceNumber(sequence),
		Operations: []xdr.Operation{{Body: body}},
		Ext: xdr.TransactionExt{V: 1, SorobanData: &xdr.SorobanTransactionData{
			Resources:   xdr.SorobanResources{DiskReadBytes: xdr.Uint32(tx.declared.diskReadBytes), WriteBytes: xdr.Uint32(tx.declared.writeBytes)},
			ResourceFee: xdr.Int64(tx.resourceFee),
		}},
	}}})
	if err != nil {
		return nil, err
	}

	// The SDK's types cannot hold every key that the network has, so the keys go into the empty footprint as bytes.
	// After its read-only and read-write lists come three resources, the resource fee and the count of signatures.
	const countSize, afterFootprint = 4, 3*4 + 8 + 4
	list := len(bare) - afterFootprint - countSize
	if !tx.restore {
		list -= countSize
	}
	envelope := binary.BigEndian.AppendUint32(bare[:list:list], uint32(len(tx.entries)))
	for _, e := range tx.entries {
		envelope = append(envelope, e.key...)
	}
	return append(envelope, bare[list+countSize:]...), nil
}

// envelopeSize returns the length of a transaction's envelope once it has that many ed25519 signatures.
func envelopeSize(tx transaction, signatures uint32) uint32 {
	const bareRestore, extendToSize, signatureSize = 116, 4, 72
	size := bareRestore + tx.keyBytes + signatures*signatureSize
	if !tx.restore {
		size += extendToSize
	}
	return size
}

// maxDecodedKeys is the memory that a footprint's keys may take as Go values. stellar-rpc refuses an envelope that takes
// over 1 MiB, and the rest of a signed one takes less than 16 KiB.
const maxDecodedKeys = 1<<20 - 16<<10

// decodedSize returns at least the memory that the SDK's decoder counts for a key.
func decodedSize(key []byte) int {
	fixed := reflect.TypeFor[xdr.LedgerKey]().Size() + reflect.TypeFor[xdr.LedgerKeyContractData]().Size()
	return int(fixed) + len(key) + decodedValueSize(rawxdr.TypeOf[xdr.LedgerKey]().At(key).Field("ContractData", "Key"))
}

func decodedValueSize(value rawxdr.Value) int {
	const largestArm = 96
	size := int(reflect.TypeFor[xdr.ScVal]().Size()) + largestArm
	arm, optional := value.Arm()
	if arm == nil || arm.Value != int32(xdr.ScValTypeScvVec) && arm.Value != int32(xdr.ScValTypeScvMap) {
		return size
	}
	for items := range optional.Items() {
		for item := range items.Items() {
			if arm.Value == int32(xdr.ScValTypeScvMap) {
				size += decodedValueSize(item.Field("Key"))
				item = item.Field("Val")
			}
			size += decodedValueSize(item)
		}
	}
	return size
}
