package index

// This file says what each index files an entry under. Subjects are XDR, so none is a prefix of another.

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

var entryType = rawxdr.TypeOf[xdr.LedgerEntry]()

// A reading collects one entry's terms. It keeps its first error, so its caller checks only once.
type reading struct {
	tag        byte
	space      kv.Space
	key, entry []byte
	terms      [][]byte
	err        error
}

func (r *reading) add(subject []byte) {
	r.terms = append(r.terms, slices.Concat([]byte{r.tag}, subject, r.key))
}

func (r *reading) body(arm string) rawxdr.Value { return entryType.At(r.entry).Field("Data", arm) }

func (r *reading) raw(v rawxdr.Value) []byte {
	raw, err := v.Raw()
	r.err = cmp.Or(r.err, err)
	return raw
}

func (r *reading) int(v rawxdr.Value) int64 {
	n, err := v.Int()
	r.err = cmp.Or(r.err, err)
	return n
}

// arm returns the body of a union, if that is the arm of the given value.
func (r *reading) arm(union rawxdr.Value, value int32) (body rawxdr.Value, present bool) {
	arm, body := union.Arm()
	if arm == nil {
		r.raw(body)
	}
	return body, arm != nil && arm.Value == value
}

// addEach adds the values of a list, or of an optional.
func (r *reading) addEach(list rawxdr.Value, path ...string) {
	for item := range list.Items() {
		r.add(r.raw(item.Field(path...)))
	}
}

// assets leaves out pool shares, which are no asset. It also leaves out accounts and a contract's balances, which are
// ranges of keys already.
func (r *reading) assets() {
	switch ledgerkey.Type(r.key) {
	case trustLine:
		asset := r.body("TrustLine").Field("Asset")
		if _, isShare := r.arm(asset, int32(xdr.AssetTypeAssetTypePoolShare)); !isShare {
			r.add(r.raw(asset))
		}
	case claimable:
		r.add(r.raw(r.body("ClaimableBalance").Field("Asset")))
	default:
		pair := r.body("LiquidityPool").Field("Body", "ConstantProduct", "Params")
		r.add(r.raw(pair.Field("AssetA")))
		r.add(r.raw(pair.Field("AssetB")))
	}
}

// signers includes the account's own key unless its weight is zero, as Horizon does. An account's ID and the signer
// of the same key have the same XDR.
func (r *reading) signers() {
	body := r.body("Account")
	if thresholds := r.raw(body.Field("Thresholds")); thresholds != nil && thresholds[xdr.ThresholdIndexesThresholdMasterWeight] > 0 {
		r.add(r.raw(body.Field("AccountId")))
	}
	r.addEach(body.Field("Signers"), "Key")
}

// sponsors gives whoever pays the entry's reserve, and for an account also whoever pays that of one of its signers.
func (r *reading) sponsors() {
	if v1, present := r.arm(entryType.At(r.entry).Field("Ext"), 1); present {
		r.addEach(v1.Field("SponsoringId"))
	}
	if ledgerkey.Type(r.key) != account {
		return
	}
	v1, present := r.arm(r.body("Account").Field("Ext"), 1)
	if !present {
		return
	}
	if v2, present := r.arm(v1.Field("Ext"), 2); present {
		for sponsor := range v2.Field("SignerSponsoringIDs").Items() {
			r.addEach(sponsor)
		}
	}
}

func (r *reading) claimants() {
	r.addEach(r.body("ClaimableBalance").Field("Claimants"), "V0", "Destination")
}

func (r *reading) holder() {
	if holder := ledgerkey.HolderOf(r.key); holder != nil {
		r.add(append([]byte{byte(r.space)}, holder...))
	}
}

// ByReference is the subject of all the contracts whose instance does not name its Wasm, but another contract's entry
// that does. That entry can change without them.
var ByReference = binary.BigEndian.AppendUint32(nil, uint32(xdr.ContractExecutableTypeContractExecutableExternalRef))

// RunsWasm returns the subject of the contracts whose instance names a Wasm.
func RunsWasm(hash xdr.Hash) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(xdr.ContractExecutableTypeContractExecutableWasm)), hash[:]...)
}

func (r *reading) executable() {
	if !ledgerkey.IsInstance(r.key) {
		return
	}
	// Only a network of one's own could hold an instance of another shape, which runs nothing.
	executable := r.body("ContractData").Field("Val", "Instance", "Executable")
	if hash, err := executable.Field("WasmHash").Bytes(); err == nil {
		r.add(append([]byte{byte(r.space)}, RunsWasm(xdr.Hash(hash))...))
	} else if executable.Field("ExternalRef").Shape() != nil {
		r.add(append([]byte{byte(r.space)}, ByReference...))
	}
}

// A TTL entry names its owner only by the hash of its key. So the index Expiry has two parts: the TTL entries by their
// last ledger, and contract data and code by that hash.
const byLedger, byHash = 0, 1

func (r *reading) expiry() {
	if ledgerkey.Type(r.key) == ttl {
		r.add(binary.BigEndian.AppendUint32([]byte{byLedger}, rawxdr.LiveUntil(r.entry)))
		return
	}
	ttlKey, err := ledgerkey.TTLOfEntry(r.entry)
	r.err = err
	r.add(append([]byte{byHash}, ttlKey[1:]...))
}

// TTLs starts the terms of TTL entries, which are in the order of their last ledgers and then of their hashes.
func TTLs() []byte { return Expiry.Prefix([]byte{byLedger}) }

// TTLsOf starts the terms of the TTL entries with a given last ledger.
func TTLsOf(ledger uint32) []byte { return binary.BigEndian.AppendUint32(TTLs(), ledger) }

// SplitTTL returns what a term under TTLs says.
func SplitTTL(term []byte) (liveUntil uint32, keyHash xdr.Hash) {
	return binary.BigEndian.Uint32(term[2:]), ledgerkey.KeyHash(term[6:])
}

// Owner returns the ordered key of the entry whose key has a given hash, or nil. first is a seeker's, and lends the bytes.
func Owner(first func(from, end []byte) (key, value []byte, err error), keyHash xdr.Hash) ([]byte, error) {
	prefix := kv.Index.Key(Expiry.Prefix([]byte{byHash}, keyHash[:]))
	term, _, err := first(prefix, kv.PrefixEnd(prefix))
	return bytes.TrimPrefix(term, prefix), err
}
